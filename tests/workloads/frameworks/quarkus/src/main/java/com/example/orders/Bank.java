package com.example.orders;

import io.smallrye.mutiny.Uni;
import jakarta.ws.rs.GET;
import jakarta.ws.rs.Path;
import org.eclipse.microprofile.rest.client.inject.RegisterRestClient;

/** The downstream, which is this service again. */
@RegisterRestClient(configKey = "bank")
public interface Bank {
  @GET
  @Path("bank")
  Uni<String> charge();
}
