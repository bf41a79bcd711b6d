import io.profgate.Profgate;
import io.profgate.internal.settings.Setting;
import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.util.AbstractMap;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** Prints the settings that the agent reads, and its counters. */
public final class AgentSurface {
  /** Holds no setting, and prints each that is looked up. */
  private static final class Spy extends AbstractMap<String, Object> {
    @Override
    public Object get(Object key) {
      System.out.println("agent-setting " + key);
      return null;
    }

    @Override
    public Set<Entry<String, Object>> entrySet() {
      return Set.of();
    }
  }

  private AgentSurface() {}

  public static void main(String[] args) throws ReflectiveOperationException {
    for (Field field : Setting.class.getFields()) {
      if (field.getType() == Setting.class) {
        System.out.println("agent-setting profgate." + ((Setting<?>) field.get(null)).key);
      }
    }
    Method translate =
        Class.forName("io.profgate.internal.settings.PyroscopeAliases")
            .getDeclaredMethod("translate", Map.class, List.class);
    translate.setAccessible(true);
    translate.invoke(null, new Spy(), new ArrayList<String>());
    Profgate.counters().keySet().forEach(name -> System.out.println("agent-counter " + name));
  }
}
