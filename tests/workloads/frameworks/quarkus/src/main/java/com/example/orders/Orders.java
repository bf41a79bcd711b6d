package com.example.orders;

import io.smallrye.mutiny.Uni;
import io.smallrye.mutiny.infrastructure.Infrastructure;
import io.vertx.core.Vertx;
import jakarta.ws.rs.GET;
import jakarta.ws.rs.Path;
import jakarta.ws.rs.QueryParam;
import org.eclipse.microprofile.rest.client.inject.RestClient;

/**
 * An order on a worker thread, one that moves between the event loop and a worker, and each kind of
 * their steps alone.
 */
@Path("/")
public class Orders {
  private final Vertx vertx;
  private final Bank bank;

  Orders(Vertx vertx, @RestClient Bank bank) {
    this.vertx = vertx;
    this.bank = bank;
  }

  @GET
  @Path("order")
  public String order(@QueryParam("number") int number) {
    Steps steps = new Steps(number);
    steps.price();
    steps.reserve();
    charge();
    steps.pack();
    return steps.report();
  }

  @GET
  @Path("reactive/order")
  public Uni<String> reactiveOrder(@QueryParam("number") int number) {
    Steps steps = new Steps(number);
    steps.price();
    return Uni.createFrom()
        .<Steps>emitter(pause -> vertx.setTimer(Steps.PAUSE_MS, timer -> pause.complete(steps)))
        .emitOn(Infrastructure.getDefaultWorkerPool())
        .map(Steps::reserve)
        .call(bank::charge)
        .map(Steps::pack)
        .map(Steps::report);
  }

  @GET
  @Path("compute")
  public String compute(@QueryParam("number") int number) {
    return new Steps(number).price().report();
  }

  @GET
  @Path("sleep")
  public String sleep(@QueryParam("number") int number) {
    return new Steps(number).reserve().report();
  }

  @GET
  @Path("downstream")
  public String charge() {
    return bank.charge().await().indefinitely();
  }

  @GET
  @Path("bank")
  public String bank() {
    Steps.sleep(Steps.PAUSE_MS);
    return "{}";
  }
}
