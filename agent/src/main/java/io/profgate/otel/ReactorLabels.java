package io.profgate.otel;

import io.opentelemetry.api.trace.Span;
import io.profgate.internal.Core;
import java.time.Duration;
import java.util.Arrays;
import java.util.HashSet;
import java.util.Set;
import org.reactivestreams.Publisher;
import org.reactivestreams.Subscription;
import reactor.core.CorePublisher;
import reactor.core.CoreSubscriber;
import reactor.core.Fuseable;
import reactor.core.Scannable;
import reactor.core.publisher.ConnectableFlux;
import reactor.core.publisher.Flux;
import reactor.core.publisher.FluxOperator;
import reactor.core.publisher.GroupedFlux;
import reactor.core.publisher.Hooks;
import reactor.core.publisher.Mono;
import reactor.core.publisher.MonoOperator;
import reactor.util.context.Context;

/**
 * Labels the threads that run a reactive request.
 *
 * <p>Each signal between two operators is labelled with the span in its own subscriber's context,
 * for as long as that signal is being handled. Nothing is carried from thread to thread, so a
 * shared event loop or scheduler cannot pass one request's span on to another. Unlike Reactor's
 * automatic propagation, this sets none of the application's thread locals.
 */
final class ReactorLabels {
  /**
   * Reactor merges a chain of these into one operator, so that a loop can build a long one without
   * filling the stack. They only pass on the signals of publishers that are labelled themselves.
   */
  private static final Set<String> MERGING =
      new HashSet<>(
          Arrays.asList(
              "reactor.core.publisher.FluxConcatArray",
              "reactor.core.publisher.FluxFirstWithSignal",
              "reactor.core.publisher.FluxMerge",
              "reactor.core.publisher.FluxZip",
              "reactor.core.publisher.MonoFirstWithSignal",
              "reactor.core.publisher.MonoIgnoreThen",
              "reactor.core.publisher.MonoWhen",
              "reactor.core.publisher.MonoZip"));

  private final ObservedSpans spans;

  ReactorLabels(ObservedSpans spans) {
    this.spans = spans;
  }

  /** A second call replaces the first. */
  void install() {
    Hooks.onEachOperator("profgate", this::wrap);
  }

  private Publisher<Object> wrap(Publisher<Object> operator) {
    if (mustKeepItsType(operator) || Boolean.FALSE.equals(Core.INSTANCE.isEnabled())) {
      return operator;
    }
    if (operator instanceof Mono) {
      return new LabelledMono((Mono<Object>) operator);
    }
    return operator instanceof Flux ? new LabelledFlux((Flux<Object>) operator) : operator;
  }

  private static boolean mustKeepItsType(Publisher<Object> operator) {
    return operator instanceof Fuseable.ScalarCallable
        || operator instanceof ConnectableFlux
        || operator instanceof GroupedFlux
        || operator instanceof LabelledMono
        || operator instanceof LabelledFlux
        || MERGING.contains(operator.getClass().getName());
  }

  /** Some operators run the application's code as they are subscribed to, as {@code defer} does. */
  private void subscribeLabelled(
      CorePublisher<? extends Object> source, CoreSubscriber<Object> subscriber) {
    Context context = subscriber.currentContext();
    Span span = spans.find(context);
    if (span == null) {
      source.subscribe(subscriber);
      return;
    }
    Object token = SpanLabels.enter(span);
    try {
      source.subscribe(new LabelledSubscriber(subscriber, context, span));
    } finally {
      SpanLabels.exit(token);
    }
  }

  private final class LabelledMono extends MonoOperator<Object, Object> {
    LabelledMono(Mono<Object> source) {
      super(source);
    }

    @Override
    public void subscribe(CoreSubscriber<? super Object> subscriber) {
      subscribeLabelled(source, subscriber);
    }

    /** A callable answers this itself, also on a thread that may not block. */
    @Override
    public Object block() {
      return source.block();
    }

    @Override
    public Object block(Duration timeout) {
      return source.block(timeout);
    }
  }

  private final class LabelledFlux extends FluxOperator<Object, Object> {
    LabelledFlux(Flux<Object> source) {
      super(source);
    }

    @Override
    public int getPrefetch() {
      return source.getPrefetch();
    }

    @Override
    public void subscribe(CoreSubscriber<? super Object> subscriber) {
      subscribeLabelled(source, subscriber);
    }
  }

  private static final class LabelledSubscriber
      implements CoreSubscriber<Object>, Subscription, Scannable {
    private final CoreSubscriber<Object> actual;
    private final Context context;
    private final Span span;
    private Subscription upstream;

    LabelledSubscriber(CoreSubscriber<Object> actual, Context context, Span span) {
      this.actual = actual;
      this.context = context;
      this.span = span;
    }

    @Override
    public Context currentContext() {
      return context;
    }

    @Override
    @SuppressWarnings("rawtypes") // As Reactor declares it.
    public Object scanUnsafe(Attr key) {
      if (key == Attr.PARENT) {
        return upstream;
      }
      return key == Attr.ACTUAL ? actual : null;
    }

    @Override
    public void onSubscribe(Subscription subscription) {
      upstream = subscription;
      Object token = SpanLabels.enter(span);
      try {
        actual.onSubscribe(this);
      } finally {
        SpanLabels.exit(token);
      }
    }

    @Override
    public void onNext(Object item) {
      Object token = SpanLabels.enter(span);
      try {
        actual.onNext(item);
      } finally {
        SpanLabels.exit(token);
      }
    }

    @Override
    public void onError(Throwable error) {
      Object token = SpanLabels.enter(span);
      try {
        actual.onError(error);
      } finally {
        SpanLabels.exit(token);
      }
    }

    @Override
    public void onComplete() {
      Object token = SpanLabels.enter(span);
      try {
        actual.onComplete();
      } finally {
        SpanLabels.exit(token);
      }
    }

    @Override
    public void request(long count) {
      Object token = SpanLabels.enter(span);
      try {
        upstream.request(count);
      } finally {
        SpanLabels.exit(token);
      }
    }

    @Override
    public void cancel() {
      Object token = SpanLabels.enter(span);
      try {
        upstream.cancel();
      } finally {
        SpanLabels.exit(token);
      }
    }
  }
}
