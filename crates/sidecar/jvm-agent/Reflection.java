package io.dvext.configurator;

import java.lang.instrument.Instrumentation;
import java.lang.reflect.AccessibleObject;
import java.lang.reflect.Field;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Member;
import java.lang.reflect.Method;
import java.util.Collections;
import java.util.Map;
import java.util.Set;

/** Reaches the frameworks, whose classes the agent's own class loader often cannot see. */
final class Reflection {
    private static Instrumentation instrumentation;

    private Reflection() {
    }

    static void useForModules(Instrumentation given) {
        instrumentation = given;
    }

    /** Whether the object's class, or a superclass, has this name. False for null. */
    static boolean isA(Object object, String className) {
        for (Class<?> type = object == null ? null : object.getClass(); type != null; type = type.getSuperclass()) {
            if (type.getName().equals(className)) {
                return true;
            }
        }
        return false;
    }

    /** Calls a public method of an object, or a static one of a class. */
    static Object call(Object target, String name, Object... arguments) throws Exception {
        for (Method method : classOf(target).getMethods()) {
            if (method.getName().equals(name) && accepts(method, arguments)) {
                try {
                    return accessible(method).invoke(target, arguments);
                } catch (InvocationTargetException wrapper) {
                    throw wrapper.getCause() instanceof Exception ? (Exception) wrapper.getCause() : wrapper;
                }
            }
        }
        throw new NoSuchMethodException(classOf(target).getName() + "." + name);
    }

    /** Reads any field of an object, or a static one of a class. */
    static Object field(Object target, String name) throws Exception {
        for (Class<?> type = classOf(target); type != null; type = type.getSuperclass()) {
            for (Field field : type.getDeclaredFields()) {
                if (field.getName().equals(name)) {
                    return accessible(field).get(target);
                }
            }
        }
        throw new NoSuchFieldException(classOf(target).getName() + "." + name);
    }

    private static Class<?> classOf(Object target) {
        return target instanceof Class ? (Class<?>) target : target.getClass();
    }

    private static boolean accepts(Method method, Object[] arguments) {
        Class<?>[] types = method.getParameterTypes();
        if (types.length != arguments.length) {
            return false;
        }
        for (int index = 0; index < types.length; index++) {
            if (arguments[index] != null && !types[index].isInstance(arguments[index])) {
                return false;
            }
        }
        return true;
    }

    private static <T extends AccessibleObject & Member> T accessible(T member) throws Exception {
        try {
            member.setAccessible(true);
        } catch (RuntimeException inNamedModule) {
            openToAgent(member.getDeclaringClass());
            member.setAccessible(true);
        }
        return member;
    }

    /** For a framework on the module path. Java 8, for which this is compiled, has no modules. */
    private static void openToAgent(Class<?> type) throws Exception {
        Method getModule = Class.class.getMethod("getModule");
        Method redefine = Instrumentation.class.getMethod(
            "redefineModule", getModule.getReturnType(), Set.class, Map.class, Map.class, Set.class, Map.class);
        Set<Object> agent = Collections.singleton(getModule.invoke(Reflection.class));
        Map<String, Set<Object>> opens = Collections.singletonMap(type.getPackage().getName(), agent);
        Set<Object> noItems = Collections.emptySet();
        Map<Object, Object> noEntries = Collections.emptyMap();
        redefine.invoke(instrumentation, getModule.invoke(type), noItems, noEntries, opens, noItems, noEntries);
    }
}
