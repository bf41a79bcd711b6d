package io.profgate;

import io.profgate.internal.Core;
import java.util.concurrent.Callable;
import java.util.function.BiConsumer;
import java.util.function.BiFunction;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Supplier;

/**
 * What a task takes to its thread. The gateway finds where a task's own frames begin by this
 * class's name, so the call into the task has to be made from here.
 */
final class Carried {
  private final Object captured;
  private final Object traceContext = TraceContexts.current();

  Carried(boolean withStack) {
    captured = Core.INSTANCE.capture(withStack);
  }

  /** Restores the thread's own span and labels when closed. */
  private final class Entered implements AutoCloseable {
    private final Object token = Core.INSTANCE.enterCaptured(captured);
    private final Object traceScope = TraceContexts.enter(traceContext);

    @Override
    public void close() {
      TraceContexts.exit(traceScope);
      Core.INSTANCE.exit(token);
    }
  }

  Runnable runnable(Runnable task) {
    return () -> {
      try (Entered entered = new Entered()) {
        task.run();
      }
    };
  }

  <T> Callable<T> callable(Callable<T> task) {
    return () -> {
      try (Entered entered = new Entered()) {
        return task.call();
      }
    };
  }

  <T> Supplier<T> supplier(Supplier<T> task) {
    return () -> {
      try (Entered entered = new Entered()) {
        return task.get();
      }
    };
  }

  <T, R> Function<T, R> function(Function<T, R> task) {
    return value -> {
      try (Entered entered = new Entered()) {
        return task.apply(value);
      }
    };
  }

  <T, U, R> BiFunction<T, U, R> biFunction(BiFunction<T, U, R> task) {
    return (first, second) -> {
      try (Entered entered = new Entered()) {
        return task.apply(first, second);
      }
    };
  }

  <T> Consumer<T> consumer(Consumer<T> task) {
    return value -> {
      try (Entered entered = new Entered()) {
        task.accept(value);
      }
    };
  }

  <T, U> BiConsumer<T, U> biConsumer(BiConsumer<T, U> task) {
    return (first, second) -> {
      try (Entered entered = new Entered()) {
        task.accept(first, second);
      }
    };
  }
}
