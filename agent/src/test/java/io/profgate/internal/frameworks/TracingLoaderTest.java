package io.profgate.internal.frameworks;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.io.File;
import java.util.Arrays;
import java.util.Set;
import java.util.TreeSet;
import org.junit.jupiter.api.Test;

class TracingLoaderTest {
  /** One that is left out would come from the class path, and fail only under such a loader. */
  @Test
  void copiesTheWholePackage() throws Exception {
    File folder =
        new File(getClass().getResource("/io/profgate/otel/SdkTracing.class").toURI())
            .getParentFile();
    Set<String> compiled = new TreeSet<>();
    for (String file : folder.list()) {
      compiled.add(file.replace(".class", ""));
    }
    Set<String> copied = new TreeSet<>(Arrays.asList(TracingLoader.CLASSES));
    copied.addAll(Arrays.asList(TracingLoader.OPTIONAL_CLASSES));

    assertEquals(compiled, copied);
  }
}
