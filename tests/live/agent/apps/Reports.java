package shop.unused;

/** In a package that the application never loads. */
public class Reports {
    public static int visitors() {
        return shop.Shop.visitors;
    }
}
