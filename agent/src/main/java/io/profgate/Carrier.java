package io.profgate;

import java.util.Objects;
import java.util.concurrent.Callable;
import java.util.concurrent.Executor;
import java.util.concurrent.ExecutorService;
import java.util.function.BiConsumer;
import java.util.function.BiFunction;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Supplier;

/**
 * Wraps tasks, callbacks and executors so that work keeps its span and {@link Labels} on another
 * thread. A task takes them when it is wrapped; an executor when a task is submitted.
 *
 * <pre>{@code
 * ExecutorService pool = Carrier.withCallerStack().executorService(Executors.newFixedThreadPool(8));
 * future.thenApply(Carrier.plain().function(this::price));
 * }</pre>
 */
public final class Carrier {
  private static final Carrier PLAIN = new Carrier(false);
  private static final Carrier WITH_CALLER_STACK = new Carrier(true);

  private final boolean withStack;

  private Carrier(boolean withStack) {
    this.withStack = withStack;
  }

  /** Carries the span and the labels. */
  public static Carrier plain() {
    return PLAIN;
  }

  /**
   * Also carries the submitter's stack, which profiles then show as the task's caller. That costs
   * as much as making an exception, for each task.
   */
  public static Carrier withCallerStack() {
    return WITH_CALLER_STACK;
  }

  public Runnable runnable(Runnable task) {
    return capture(task).runnable(task);
  }

  public <T> Callable<T> callable(Callable<T> task) {
    return capture(task).callable(task);
  }

  public <T> Supplier<T> supplier(Supplier<T> task) {
    return capture(task).supplier(task);
  }

  public <T, R> Function<T, R> function(Function<T, R> task) {
    return capture(task).function(task);
  }

  public <T, U, R> BiFunction<T, U, R> biFunction(BiFunction<T, U, R> task) {
    return capture(task).biFunction(task);
  }

  public <T> Consumer<T> consumer(Consumer<T> task) {
    return capture(task).consumer(task);
  }

  public <T, U> BiConsumer<T, U> biConsumer(BiConsumer<T, U> task) {
    return capture(task).biConsumer(task);
  }

  public Executor executor(Executor executor) {
    Objects.requireNonNull(executor, "executor");
    return task -> executor.execute(runnable(task));
  }

  public ExecutorService executorService(ExecutorService executor) {
    return new CarryingExecutorService(this, Objects.requireNonNull(executor, "executor"));
  }

  private Carried capture(Object task) {
    Objects.requireNonNull(task, "task");
    return new Carried(withStack);
  }
}
