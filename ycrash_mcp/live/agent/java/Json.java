package ycrash.agent;

import java.lang.reflect.InvocationTargetException;
import java.util.LinkedHashMap;
import java.util.Map;

/** Replies: maps, lists, numbers and booleans. Anything else is written as its text. */
final class Json {
    private static final int MAX_TEXT = 2000;

    static Map<String, Object> object(Object... namesAndValues) {
        Map<String, Object> object = new LinkedHashMap<>();
        for (int i = 0; i < namesAndValues.length; i += 2) {
            object.put((String) namesAndValues[i], namesAndValues[i + 1]);
        }
        return object;
    }

    static String clip(CharSequence text) {
        if (text == null || text.length() <= MAX_TEXT) {
            return text == null ? null : text.toString();
        }
        return text.subSequence(0, MAX_TEXT) + "... (" + text.length() + " characters in all)";
    }

    static String brief(Throwable failure) {
        return failure instanceof InvocationTargetException ? brief(failure.getCause()) : clip(failure.toString());
    }

    /** Whether JSON has a number or a word for the value. */
    static boolean isLiteral(Object value) {
        if (value instanceof Double || value instanceof Float) {
            return Double.isFinite(((Number) value).doubleValue());
        }
        return value == null || value instanceof Boolean || value instanceof Long || value instanceof Integer
                || value instanceof Short || value instanceof Byte;
    }

    static String text(Object value) {
        StringBuilder out = new StringBuilder();
        write(value, out);
        return out.toString();
    }

    private static void write(Object value, StringBuilder out) {
        String separator = "";
        if (isLiteral(value)) {
            out.append(value);
        } else if (value instanceof Map<?, ?> map) {
            out.append('{');
            for (Map.Entry<?, ?> entry : map.entrySet()) {
                quote(String.valueOf(entry.getKey()), out.append(separator));
                write(entry.getValue(), out.append(':'));
                separator = ",";
            }
            out.append('}');
        } else if (value instanceof Iterable<?> items) {
            out.append('[');
            for (Object item : items) {
                write(item, out.append(separator));
                separator = ",";
            }
            out.append(']');
        } else {
            quote(value.toString(), out);
        }
    }

    private static void quote(String text, StringBuilder out) {
        out.append('"');
        for (char each : text.toCharArray()) {
            if (each < ' ') {
                out.append(each < 16 ? "\\u000" : "\\u00").append(Integer.toHexString(each));
            } else {
                out.append(each == '"' || each == '\\' ? "\\" : "").append(each);
            }
        }
        out.append('"');
    }
}
