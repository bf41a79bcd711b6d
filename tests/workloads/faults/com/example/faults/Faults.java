package com.example.faults;

import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.boot.autoconfigure.data.jpa.JpaRepositoriesAutoConfiguration;
import org.springframework.boot.autoconfigure.jdbc.DataSourceAutoConfiguration;
import org.springframework.context.ConfigurableApplicationContext;

/**
 * A service with planted faults, which serves its own customers and writes down what held each of
 * them up. Its arguments are the seconds of each round, and the rounds' names with commas between.
 *
 * <p>Methods wait and compute inline, since a shared helper would be the innermost method of all.
 */
@SpringBootApplication(
    exclude = {DataSourceAutoConfiguration.class, JpaRepositoriesAutoConfiguration.class})
public class Faults {
  public static void main(String[] arguments) throws IOException, InterruptedException {
    try (ConfigurableApplicationContext context = SpringApplication.run(Faults.class, arguments)) {
      Load load = context.getBean(Load.class);
      List<String> rounds = List.of(arguments[1].split(","));
      load.warmUp(rounds);
      Truth.forget();
      System.out.println("warm");
      for (String round : rounds) {
        load.run(round, Integer.parseInt(arguments[0]));
      }
    }
    Truth.write(Path.of("truth.tsv"));
    System.exit(0);
  }
}
