package com.example.faults;

import java.util.concurrent.BlockingQueue;
import java.util.concurrent.SynchronousQueue;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReadWriteLock;
import java.util.concurrent.locks.ReentrantLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RestController;

/** Locks that requests and a job keep for long. */
@RestController
class Locks {
  private final Object ledger = new Object();
  private final Lock shelf = new ReentrantLock();
  private final Lock index = new ReentrantLock();
  private final ReadWriteLock prices = new ReentrantReadWriteLock();
  private final BlockingQueue<Integer> jobs = new SynchronousQueue<>();

  Locks() {
    new Thread(this::runJobs, "indexer").start();
  }

  @GetMapping("/audit")
  void audit() throws InterruptedException {
    synchronized (ledger) {
      long start = Truth.now();
      Thread.sleep(Truth.between(150, 300));
      Truth.held("Locks#audit", "ledger", start);
    }
  }

  @GetMapping("/monitor")
  void book() {
    long start = Truth.now();
    synchronized (ledger) {
      Truth.waited("lock", "Locks#book", "ledger", start);
    }
  }

  @GetMapping("/restock")
  void restock() throws InterruptedException {
    shelf.lock();
    long start = Truth.now();
    Thread.sleep(Truth.between(200, 400));
    Truth.held("Locks#restock", "shelf", start);
    shelf.unlock();
  }

  @GetMapping("/reentrant-lock")
  void reserve() {
    long start = Truth.now();
    shelf.lock();
    Truth.waited("lock", "Locks#reserve", "shelf", start);
    shelf.unlock();
  }

  @GetMapping("/reprice")
  void reprice() throws InterruptedException {
    prices.writeLock().lock();
    long start = Truth.now();
    Thread.sleep(Truth.between(200, 400));
    Truth.held("Locks#reprice", "prices", start);
    prices.writeLock().unlock();
  }

  @GetMapping("/read-lock")
  void quote() {
    long start = Truth.now();
    prices.readLock().lock();
    Truth.waited("lock", "Locks#quote", "prices", start);
    prices.readLock().unlock();
  }

  @GetMapping("/start-job")
  void startJob() throws InterruptedException {
    int millis = Truth.between(200, 400);
    jobs.put(millis);
    Thread.sleep(millis);
  }

  private void runJobs() {
    try {
      while (true) {
        rebuildIndex(jobs.take());
      }
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    }
  }

  /** It has no span, and it computes. */
  private void rebuildIndex(int millis) {
    index.lock();
    long start = Truth.now();
    while (System.nanoTime() < start + millis * 1_000_000L) {
      Thread.onSpinWait();
    }
    Truth.held("Locks#rebuildIndex", "index", start);
    index.unlock();
  }

  @GetMapping("/job-lock")
  void search() {
    long start = Truth.now();
    index.lock();
    Truth.waited("lock", "Locks#search", "index", start);
    index.unlock();
  }
}
