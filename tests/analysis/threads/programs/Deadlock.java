import java.util.concurrent.CountDownLatch;

/** Two transfers lock the same two accounts in opposite orders, and an auditor queues behind them. */
public class Deadlock {
    static final class Account {
        long cents = 10_000;
    }

    static final CountDownLatch BOTH_HOLD_ONE = new CountDownLatch(2);

    static void transfer(Account from, Account to) {
        synchronized (from) {
            BOTH_HOLD_ONE.countDown();
            while (BOTH_HOLD_ONE.getCount() > 0) Thread.yield();
            synchronized (to) {
                from.cents -= 100;
                to.cents += 100;
            }
        }
    }

    static void audit(Account account) {
        synchronized (account) {
            System.out.println(account.cents);
        }
    }

    static Thread start(String name, Runnable work) {
        Thread thread = new Thread(work, name);
        thread.setDaemon(true);
        thread.start();
        return thread;
    }

    public static void main(String[] args) throws Exception {
        Account alice = new Account(), bob = new Account();
        Thread first = start("transfer-1", () -> transfer(alice, bob));
        Thread second = start("transfer-2", () -> transfer(bob, alice));
        BOTH_HOLD_ONE.await();
        for (Thread thread : new Thread[] {first, second, start("auditor", () -> audit(alice))}) {
            while (thread.getState() != Thread.State.BLOCKED) Thread.sleep(5);
        }
        System.out.println("ready");
        System.in.read();
    }
}
