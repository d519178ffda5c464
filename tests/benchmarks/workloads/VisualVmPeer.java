import java.io.File;
import org.graalvm.visualvm.lib.jfluid.heap.Heap;
import org.graalvm.visualvm.lib.jfluid.heap.HeapFactory;
import org.graalvm.visualvm.lib.jfluid.heap.Instance;

/** Prints the ten largest objects by retained size, using VisualVM's heap library. Usage: VisualVmPeer DUMP */
public class VisualVmPeer {
    public static void main(String[] args) throws Exception {
        Heap heap = HeapFactory.createHeap(new File(args[0]));
        for (Object found : heap.getBiggestObjectsByRetainedSize(10)) {
            Instance instance = (Instance) found;
            System.out.println(instance.getJavaClass().getName() + " " + instance.getRetainedSize());
        }
    }
}
