package com.example.service;

import com.example.measured.Heard;
import com.example.measured.Meter;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.context.ConfigurableApplicationContext;

/** Serves its own customers for so many seconds, and prints what it measured and what it heard. */
@SpringBootApplication
public class Service {
  private static final int IDLE_THREADS = 300;

  public static void main(String[] arguments) throws InterruptedException {
    Heard.listen();
    ThreadPoolExecutor idle =
        new ThreadPoolExecutor(
            IDLE_THREADS, IDLE_THREADS, 0, TimeUnit.SECONDS, new LinkedBlockingQueue<>());
    idle.prestartAllCoreThreads();
    try (ConfigurableApplicationContext context = SpringApplication.run(Service.class, arguments)) {
      context.getBean(Orders.class).stock();
      context.getBean(Customers.class).visit(Integer.parseInt(arguments[0]));
    } finally {
      idle.shutdown();
    }
    Meter.report();
    Heard.report();
  }
}
