package empty;

/** An agent that does nothing, to compare ours with. */
public final class Agent {
  private Agent() {}

  public static void premain(String options) {}
}
