"""The application has set Shop.visitors to 42. A second copy of the class would say 0."""

import re
import shutil
import subprocess
import zipfile

import pytest

from tests.live.agent.driving import TOMCAT_JARS, Driver
from tests.support.jvm import jdk


def add_package(archive, classes, package, with_folders=True):
    for path in [classes / package, *sorted((classes / package).rglob("*"))]:
        if with_folders or path.is_file():
            archive.write(path, path.relative_to(classes))


@pytest.fixture(scope="module")
def home(classes, tmp_path_factory):
    home = tmp_path_factory.mktemp("with space")
    shutil.copytree(classes / "shop", home / "folder" / "shop")
    for name, with_folders in (("shop.jar", True), ("bare.jar", False)):
        with zipfile.ZipFile(home / name, "w") as archive:
            add_package(archive, classes, "shop", with_folders)
    with zipfile.ZipFile(home / "boot.jar", "w") as archive:
        add_package(archive, classes, "launcher")
        archive.write(home / "shop.jar", "BOOT-INF/lib/shop.jar")
    return home


def launched(clients, java, home, *arguments):
    command = ["-cp", home / "boot.jar", "launcher.Launcher", *arguments]
    return Driver.of_new(clients["stdio"], java, *command, cwd=home)


@pytest.mark.parametrize(
    "layout", [("child", "folder"), ("child", "bare.jar"), ("nested", "BOOT-INF/lib/shop.jar")], ids="-".join
)
def test_code_sees_the_live_class_wherever_it_was_loaded_from(clients, java, home, layout):
    with launched(clients, java, home, *layout) as app:
        assert app.value("import shop.*; Shop.visitors") == "42"
        either = (
            "{ Shop.Offer offer = Shop.visitors > 0 ? new Shop.Coupon() : new Shop.Voucher(); return offer; }"
        )
        app.value(f"Object choose() {either}")
        assert app.value("choose().getClass().getClassLoader() == Shop.class.getClassLoader()") == "true"
        if "bare.jar" not in layout:
            assert app.value("shop.unused.Reports.visitors()") == "42"


def test_a_name_with_two_classes_is_refused_until_a_loader_is_chosen(clients, java, home):
    with launched(clients, java, home, "twice", "shop.jar") as app:
        messages = [
            app.repl(code)["events"][0]["exceptionMessage"]
            for code in ("shop.Shop.visitors", "shop.Shop.SERVICE", "shop.Shop.visitors")
        ]
        assert all("2 classes named shop.Shop" in message for message in messages)
        loaders = re.findall(r"java\.net\.URLClassLoader@\w+", messages[0])
        assert "Pass reset" in app.refusal(
            "jshell_repl", code="1", session_id="shared", class_loader=loaders[0]
        )
        seen = {app.value("shop.Shop.visitors", reset=True, class_loader=loader) for loader in loaders}
        assert seen == {"7", "42"}
        assert "no class loader" in app.refusal("jshell_repl", code="1", class_loader="other")


def test_code_sees_a_package_that_its_module_does_not_export(clients, java, classes, tmp_path):
    descriptor = tmp_path / "module-info.java"
    descriptor.write_text("module store { requires java.management; }")
    shutil.copytree(classes / "shop", tmp_path / "store" / "shop")
    jdk(17).compile([descriptor], tmp_path / "store")
    options = ["--add-modules=jdk.jshell", "-p", tmp_path / "store", "-m", "store/shop.Shop", "share"]
    with Driver.of_new(clients["stdio"], java, *options) as app:
        assert app.value("shop.Shop.visitors") == "42"
        assert app.inspect('context.get("myService").tenant')["value"] == "acme"


def test_an_undeployed_web_application_is_neither_a_copy_nor_disturbed(clients, java, home, tmp_path):
    shutil.copytree(home / "folder", tmp_path / "WEB-INF" / "classes")
    path = ":".join([str(home / "boot.jar"), *TOMCAT_JARS])
    options = {"cwd": tmp_path, "stderr": subprocess.PIPE}
    with Driver.of_new(clients["stdio"], java, "-cp", path, "launcher.Redeployer", **options) as app:
        assert app.value("shop.unused.Reports.visitors() + shop.Shop.visitors") == "84"
        app.process.terminate()
        assert "Illegal access" not in app.process.stderr.read()


def test_a_closed_session_lets_a_class_loader_be_collected(clients, java, home):
    with launched(clients, java, home, "twice", "shop.jar") as app:
        app.repl("shop.Shop.visitors", close_session=True)
        app.repl("launcher.Launcher.sibling = null;", close_session=True)
        java.run("jcmd", app.process.pid, "GC.run")
        assert app.value("shop.Shop.visitors") == "42"
