package com.example.orders;

import java.time.Duration;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.reactive.function.client.WebClient;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;
import reactor.core.scheduler.Schedulers;

/**
 * An order that moves over two schedulers and an event loop, and pauses on none of them; and each
 * kind of its steps alone.
 */
@RestController
class Orders {
  private static final Duration PAUSE = Duration.ofMillis(Steps.PAUSE_MS);
  private static final int LONG_CHAIN = 20_000;

  private final WebClient bank;

  Orders(WebClient.Builder builder, @Value("${server.port}") int port) {
    bank = builder.baseUrl("http://127.0.0.1:" + port).build();
  }

  @GetMapping("/order")
  Mono<String> order(int number) {
    return Mono.just(new Steps(number))
        .publishOn(Schedulers.parallel())
        .map(Steps::price)
        .delayElement(PAUSE)
        .flatMap(
            steps -> Mono.fromCallable(steps::reserve).subscribeOn(Schedulers.boundedElastic()))
        .flatMap(steps -> charge().thenReturn(steps))
        .map(Steps::pack)
        .map(Steps::report);
  }

  @GetMapping("/compute")
  Mono<String> compute(int number) {
    return Mono.defer(() -> Mono.just(new Steps(number).price().report()))
        .subscribeOn(Schedulers.parallel());
  }

  /** On no thread. */
  @GetMapping({"/sleep", "/bank"})
  Mono<String> sleep() {
    return Mono.just("{}").delayElement(PAUSE);
  }

  @GetMapping("/downstream")
  Mono<String> charge() {
    return bank.get().uri("/bank").retrieve().bodyToMono(String.class);
  }

  /** Holds up the other requests of its event loop. */
  @GetMapping("/block")
  Mono<String> block(int number) {
    return Mono.just(new Steps(number).reserve().report());
  }

  /** What Reactor allows only because it knows its own operators. */
  @GetMapping("/shortcuts")
  Mono<String> shortcuts() {
    Mono<String> steps = Mono.fromCallable(() -> "");
    Flux<String> items = Flux.just(steps.block());
    for (int i = 0; i < LONG_CHAIN; i++) {
      steps = steps.then(Mono.just("{}"));
      items = items.concatWith(Mono.just(""));
    }
    return items.groupBy(String::length).flatMap(Flux::count).publish().autoConnect().then(steps);
  }
}
