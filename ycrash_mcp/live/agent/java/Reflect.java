package ycrash.agent;

import java.lang.instrument.Instrumentation;
import java.lang.reflect.AccessibleObject;
import java.lang.reflect.Field;
import java.lang.reflect.Member;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.BiFunction;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/** Reaches classes that the agent was not compiled against. */
final class Reflect {
    static volatile Instrumentation instrumentation;

    private static final ClassValue<Map<String, List<Method>>> METHODS = new ClassValue<>() {
        @Override
        protected Map<String, List<Method>> computeValue(Class<?> type) {
            return Arrays.stream(type.getMethods()).collect(Collectors.groupingBy(Method::getName));
        }
    };

    static boolean hasModule(String name) {
        return ModuleLayer.boot().findModule(name).isPresent();
    }

    static boolean isJdk(Class<?> type) {
        ClassLoader loader = type.getClassLoader();
        String module = type.getModule().getName();
        return loader == null || loader == ClassLoader.getPlatformClassLoader()
                || module != null && module.startsWith("jdk.") && !Proxy.isProxyClass(type);
    }

    /** Calls a public method. A class stands for its static methods. */
    static Object call(Object target, String name, Object... arguments) throws ReflectiveOperationException {
        Class<?> type = target instanceof Class<?> named ? named : target.getClass();
        for (Method method : METHODS.get(type).getOrDefault(name, List.of())) {
            Class<?>[] parameters = method.getParameterTypes();
            if (parameters.length == arguments.length && IntStream.range(0, arguments.length)
                    .allMatch(i -> arguments[i] == null || parameters[i].isInstance(arguments[i]))) {
                return opened(method).invoke(target, arguments);
            }
        }
        throw new NoSuchMethodException(type.getName() + "." + name);
    }

    /** Opens the member's package to the agent alone: the application gains no access. */
    static <T extends AccessibleObject & Member> T opened(T member) {
        if (!member.trySetAccessible()) {
            open(member.getDeclaringClass(), Reflect.class.getModule());
            member.setAccessible(true);
        }
        return member;
    }

    static void open(Class<?> type, Module reader) {
        Map<String, Set<Module>> opens = Map.of(type.getPackageName(), Set.of(reader));
        instrumentation.redefineModule(type.getModule(), Set.of(), Map.of(), opens, Set.of(), Map.of());
    }

    /** Declared and inherited, the nearest first. */
    static List<Field> fields(Class<?> type) {
        List<Field> fields = new ArrayList<>();
        for (Class<?> each = type; each != null; each = each.getSuperclass()) {
            fields.addAll(List.of(each.getDeclaredFields()));
        }
        return fields;
    }

    /** A class of the library that {@code neighbour} comes from. */
    static Class<?> beside(Object neighbour, String name) throws ClassNotFoundException {
        return Class.forName(name, false, neighbour.getClass().getClassLoader());
    }

    /** An instance of an interface, named {@code label}. A null answer to a boolean method is false. */
    static Object implement(Class<?> type, String label, BiFunction<String, Object[], Object> answers) {
        return Proxy.newProxyInstance(type.getClassLoader(), new Class<?>[] {type}, (self, method, arguments) ->
                switch (method.getName()) {
                    case "equals" -> arguments[0] != null && label.equals(arguments[0].toString());
                    case "hashCode" -> label.hashCode();
                    case "toString", "getName" -> label;
                    default -> {
                        Object answer = answers.apply(method.getName(), arguments);
                        yield answer == null && method.getReturnType() == boolean.class ? Boolean.FALSE : answer;
                    }
                });
    }
}
