package com.example.orders;

import org.springframework.beans.factory.annotation.Value;
import org.springframework.http.client.JdkClientHttpRequestFactory;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.client.RestClient;

/** An order on one thread, and each kind of its steps alone. */
@RestController
class Orders {
  private final RestClient bank;

  Orders(RestClient.Builder builder, @Value("${server.port}") int port) {
    bank =
        builder
            .requestFactory(new JdkClientHttpRequestFactory())
            .baseUrl("http://127.0.0.1:" + port)
            .build();
  }

  @GetMapping("/order")
  String order(int number) {
    Steps steps = new Steps(number);
    steps.price();
    steps.reserve();
    charge();
    steps.pack();
    return steps.report();
  }

  @GetMapping("/compute")
  String compute(int number) {
    return new Steps(number).price().report();
  }

  @GetMapping("/sleep")
  String sleep(int number) {
    return new Steps(number).reserve().report();
  }

  @GetMapping("/downstream")
  String charge() {
    return bank.get().uri("/bank").retrieve().body(String.class);
  }

  @GetMapping("/bank")
  String bank() {
    Steps.sleep(Steps.PAUSE_MS);
    return "{}";
  }
}
