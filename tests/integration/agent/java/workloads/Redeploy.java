package workloads;

import java.io.File;
import java.lang.reflect.Method;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;

/** Deploys an application that has the agent as its library three times, as a server would. */
public final class Redeploy {
  private Redeploy() {}

  public static void main(String[] arguments) throws Exception {
    for (int deployment = 1; deployment <= 3; deployment++) {
      Path jar =
          Files.copy(
              Paths.get(System.getProperty("jar")), Paths.get("deployed-" + deployment + ".jar"));
      try (URLClassLoader loader = new URLClassLoader(new URL[] {jar.toUri().toURL()})) {
        Class<?> profgate = loader.loadClass("io.profgate.Profgate");
        profgate.getMethod("start").invoke(null);
        if (deployment > 1) {
          Method of =
              loader.loadClass("io.profgate.Labels").getMethod("of", String.class, String.class);
          try (AutoCloseable labels =
              (AutoCloseable) of.invoke(null, "deployment", "" + deployment)) {
            while (!new File("end-" + deployment).exists()) {
              Work.runFor(0, 20);
            }
          }
        }
        profgate.getMethod("stop").invoke(null);
      }
      Files.delete(jar);
      System.gc();
    }
  }
}
