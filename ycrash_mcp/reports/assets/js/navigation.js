// Marks the link of the section that is being read.

function followScrolling() {
  const nav = document.querySelector("nav");
  const links = [...nav.querySelectorAll("a")];
  const targets = links.map((link) => document.getElementById(link.getAttribute("href").slice(1)));
  let current;
  const mark = () => {
    // The reading line drops to the window's foot over the last screen, so that short sections get a turn.
    const remaining = document.documentElement.scrollHeight - innerHeight - scrollY;
    const line = Math.max(120, Math.min(scrollY, innerHeight - 2 * remaining));
    const link = links.findLast((_, index) => targets[index].getBoundingClientRect().top < line) ?? links[0];
    if (link === current) return;
    current?.removeAttribute("aria-current");
    link.setAttribute("aria-current", "location");
    nav.scrollLeft = link.offsetLeft - (nav.clientWidth - link.offsetWidth) / 2;
    current = link;
  };
  addEventListener("scroll", mark, { passive: true });
  mark();
}
