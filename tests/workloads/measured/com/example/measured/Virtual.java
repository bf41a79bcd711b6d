package com.example.measured;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReentrantLock;

/** Requests on virtual threads, which wait in each of the usual ways and then compute. */
final class Virtual {
  private static final int CLIENTS = 6;
  private static final Lock LOCK = new ReentrantLock();
  private static final Semaphore POOL = new Semaphore(1, true);
  private static final ScheduledExecutorService TIMER = Executors.newScheduledThreadPool(1);
  private static ServerSocket server;
  private static volatile Object garbage;

  private Virtual() {}

  /** Java 8, which this is compiled for, has no name for it. */
  static ExecutorService threadForEachTask() throws ReflectiveOperationException {
    return (ExecutorService)
        Executors.class.getMethod("newVirtualThreadPerTaskExecutor").invoke(null);
  }

  static void requests(int seconds) throws Exception {
    ExecutorService threads = threadForEachTask();
    server = new ServerSocket(0, CLIENTS, InetAddress.getLoopbackAddress());
    Thread acceptor = new Thread(Virtual::hangUpLater);
    acceptor.setDaemon(true);
    acceptor.start();
    new Work.Loops(seconds)
        .add("client", CLIENTS, () -> CompletableFuture.runAsync(Virtual::serve, threads).join())
        .add("lock-holder", 1, Virtual::holdLock)
        .add("pool-holder", 1, Virtual::holdPermit)
        .await();
    TIMER.shutdown();
  }

  private static void serve() {
    Meter.measure("Virtual.sleeping", Virtual::sleeping);
    Meter.measure("Virtual.computing", Virtual::computing);
    Meter.measure("Virtual.reading", Virtual::reading);
    Meter.measure("Virtual.allocating", Virtual::allocating);
    Meter.measure("Virtual.joining", Virtual::joining);
    Meter.measure("Virtual.borrowing", Virtual::borrowing);
    Meter.measure("Virtual.locking", Virtual::locking);
  }

  private static void sleeping() {
    Work.pause(Work.between(1000, 60_000));
  }

  private static void computing() {
    Work.compute(Work.between(2000, 16_000));
  }

  private static void allocating() {
    for (int i = 0; i < 5000; i++) {
      garbage = new byte[500];
    }
  }

  private static void reading() {
    try (Socket socket = new Socket(InetAddress.getLoopbackAddress(), server.getLocalPort())) {
      garbage = socket.getInputStream().read();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private static void hangUpLater() {
    try {
      while (true) {
        Socket socket = server.accept();
        TIMER.schedule(() -> close(socket), Work.between(1, 60), TimeUnit.MILLISECONDS);
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private static Void close(Socket socket) throws IOException {
    socket.close();
    return null;
  }

  private static void joining() {
    CompletableFuture<Void> future = new CompletableFuture<>();
    TIMER.schedule(() -> future.complete(null), Work.between(1, 60), TimeUnit.MILLISECONDS);
    future.join();
  }

  private static void borrowing() {
    POOL.acquireUninterruptibly();
    POOL.release();
  }

  private static void holdPermit() {
    POOL.acquireUninterruptibly();
    Work.pause(Work.between(10_000, 80_000));
    POOL.release();
  }

  private static void locking() {
    LOCK.lock();
    LOCK.unlock();
  }

  private static void holdLock() {
    LOCK.lock();
    Work.pause(Work.between(10_000, 80_000));
    LOCK.unlock();
    Work.pause(5000);
  }
}
