package io.profgate.internal.settings;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

final class SettingsTest {
  private static Map<String, String> map(String... pairs) {
    Map<String, String> map = new HashMap<>();
    for (int i = 0; i < pairs.length; i += 2) {
      map.put(pairs[i], pairs[i + 1]);
    }
    return map;
  }

  private static Settings environment(String... pairs) {
    return new SettingSources(map(), new Properties(), map(pairs)).load();
  }

  private static void write(Path file, String text) throws IOException {
    Files.write(file, text.getBytes(StandardCharsets.UTF_8));
  }

  @Test
  void namedAllocationIntervalIsKeptUnlessARateIsNamedToo() {
    assertEquals(100, environment().get(Setting.ALLOC_MAX_RATE));
    assertEquals(0, environment("PROFGATE_ALLOC_INTERVAL", "512k").get(Setting.ALLOC_MAX_RATE));
    assertEquals(0, environment("PYROSCOPE_PROFILER_ALLOC", "1m").get(Setting.ALLOC_MAX_RATE));
    assertEquals(
        7,
        environment("PROFGATE_ALLOC_INTERVAL", "1k", "PROFGATE_ALLOC_MAX_RATE", "7")
            .get(Setting.ALLOC_MAX_RATE));
  }

  @Test
  void optionsBeatPropertiesWhichBeatTheEnvironmentWhichBeatsTheFile(@TempDir Path folder)
      throws IOException {
    Path file = folder.resolve("a.properties");
    write(
        file, "tenant=file\nprofgate.auth.user=file\nPROFGATE_AUTH_TOKEN=file\nservice.name=file");
    Properties system = new Properties();
    system.putAll(map("profgate.tenant", "system", "profgate.auth.user", "system"));
    Map<String, String> environment =
        map(
            "PROFGATE_TENANT",
            "env",
            "PROFGATE_AUTH_USER",
            "env",
            "PROFGATE_AUTH_TOKEN",
            "env",
            "PROFGATE_CONFIG_FILE",
            file.toString());

    Settings settings = new SettingSources(map("tenant", "option"), system, environment).load();

    assertEquals(
        "option system env file",
        Stream.of(Setting.TENANT, Setting.AUTH_USER, Setting.AUTH_TOKEN, Setting.SERVICE_NAME)
            .map(settings::get)
            .collect(Collectors.joining(" ")));
  }

  @Test
  void badOrMissingFileKeepsTheValuesBefore(@TempDir Path folder) throws IOException {
    Path file = folder.resolve("a.properties");
    write(file, "cpu.interval=5ms");
    SettingSources sources =
        new SettingSources(map("config.file", file.toString()), new Properties(), map());
    Settings first = sources.load();
    assertSame(first, sources.load());

    write(file, "cpu.interval=soon\nwall.interval=1s");
    assertEquals(Collections.singletonList("wall.interval"), sources.load().differences(first));
    write(file, "cpu.interval=\\uZZ");
    assertEquals(5_000_000, sources.load().get(Setting.CPU_INTERVAL));
    Files.delete(file);
    assertEquals(1_000_000_000, sources.load().get(Setting.WALL_INTERVAL));
  }

  @ParameterizedTest
  @CsvSource({
    "cpu.interval,250us,250000",
    "cpu.interval,1.5 S,1500000000",
    "upload.interval,2m,120000000000",
    "lock.threshold,0,0",
    "alloc.interval,1000,1000",
    "alloc.interval,2MiB,2097152",
    "alloc.interval,512kb,524288",
    "enabled,FALSE,false",
    "endpoint,https://my_host/a,https://my_host/a",
    "endpoint,http://[::1]:1,http://[::1]:1",
    "headers,'{ }',{}",
    "headers,'{\"A\":\"\\u0041\\\"\", \"B\":\"\"}','{A=A\", B=}'",
    "labels,'a=1, b=%2C+%zz%','{a=1, b=,+%zz%}'",
    "events,'Native-Alloc, cpu','[native-alloc, cpu]'"
  })
  void goodValueIsRead(String key, String text, String value) {
    Settings settings = environment("profgate." + key, text);

    assertEquals(Collections.emptyList(), settings.problems());
    assertEquals(value, settings.get(Setting.all().get(key)).toString());
  }

  @ParameterizedTest
  @CsvSource({
    "cpu.interval,10",
    "cpu.interval,0",
    "cpu.interval,-1ms",
    "upload.interval,99999999999999999999s",
    "alloc.interval,2g",
    "alloc.interval,1x",
    "stack.depth,0",
    "stack.depth,99999999999",
    "enabled,yes",
    "engine,perf",
    "events,'cpu,'",
    "duty.ratio,1.5",
    "labels,novalue",
    "headers,'{\"a\":1}'",
    "headers,a=b%0D%0Ac",
    "headers,a b=c",
    "headers,Content-Length=1",
    "profiler.args,'cstack=no,file=/a'",
    "profiler.args,jfropts=0"
  })
  void badValueIsNamedAndLeavesTheDefault(String key, String text) {
    Settings settings = environment("profgate." + key, text);

    assertEquals(1, settings.problems().size());
    assertTrue(settings.problems().get(0).startsWith("profgate." + key + " in the environment is"));
    assertEquals(Collections.emptyList(), settings.differences(environment()));
  }

  @ParameterizedTest
  @CsvSource({
    "endpoint,gateway:4319",
    "endpoint,http://",
    "endpoint,http://a:99999",
    "endpoint,http://ann:hunter@a b",
    "endpoint,http://a?b",
    "proxy,socks://a"
  })
  void badAddressTurnsProfilingOffRatherThanSendElsewhere(String key, String text) {
    Settings settings = environment("profgate." + key, text);

    assertFalse(settings.get(Setting.ENABLED));
    assertFalse(settings.problems().toString().contains("hunter"));
  }

  @Test
  void variablesOfAKubernetesServiceNamedProfgateAreNoProblem() {
    assertEquals(
        Collections.emptyList(),
        environment(
                "PROFGATE_PORT",
                "tcp://a:1",
                "PROFGATE_SERVICE_HOST",
                "a",
                "PROFGATE_SERVICE_PORT",
                "1",
                "PROFGATE_PORT_4319_TCP_ADDR",
                "a",
                "PROFGATE_SERVICE_PORT_JFR",
                "1")
            .problems());
  }

  @ParameterizedTest
  @CsvSource({
    "AGENT_ENABLED,false,enabled,false",
    "APPLICATION_NAME,shop{a=b},service.name,shop",
    "APPLICATION_NAME,shop{a=b},labels,{a=b}",
    "LABELS,a=100%25,labels,{a=100%25}",
    "LOG_LEVEL,WARN,log.level,warn",
    "TMP_DIR,/a,temp.dir,/a",
    "PROFILER_TYPE,JFR,engine,jfr",
    "PROFILER_TYPE,ASYNC,engine,auto",
    "JFR_PROFILER_SETTINGS,a.jfc,jfr.settings,a.jfc",
    "AP_LOG_LEVEL,DEBUG,profiler.log.level,debug",
    "AP_EXTRA_ARGUMENTS,cstack=no,profiler.args,cstack=no",
    "JAVA_STACK_DEPTH_MAX,9,stack.depth,9",
    "PROFILER_EVENT,wall,events,[wall]",
    "PROFILER_EVENT,ctimer,cpu.timer,ctimer",
    "PROFILING_INTERVAL,2000000,wall.interval,2000000",
    "PROFILER_ALLOC,0,events,'[cpu, alloc]'",
    "PROFILER_LOCK,1ms,lock.threshold,1000000",
    "GC_BEFORE_DUMP,true,gc.before.cut,true",
    "SAMPLING_DURATION,1s,duty.duration,1000000000",
    "SAMPLING_RATE,.5,duty.ratio,0.5",
    "SERVER_ADDRESS,http://a,protocol,pyroscope",
    "SERVER_ADDRESS,http://a,events,[cpu]",
    "ADHOC_SERVER_ADDRESS,http://b,endpoint,http://b",
    "AUTH_TOKEN,t,auth.token,t",
    "BASIC_AUTH_USER,u,auth.user,u",
    "BASIC_AUTH_PASSWORD,p,auth.password,p",
    "PROFILE_EXPORT_TIMEOUT,1s,upload.timeout,1000000000",
    "PUSH_QUEUE_CAPACITY,2,upload.queue.size,2097152",
    "INGEST_MAX_TRIES,-1,upload.max.attempts,0",
    "EXPORT_COMPRESSION_LEVEL_JFR,BEST_COMPRESSION,upload.compression,9"
  })
  void pyroscopeNameIsAnAlias(String name, String text, String key, String value) {
    Settings settings = environment("PYROSCOPE_" + name, text);

    assertEquals(Collections.emptyList(), settings.problems());
    assertTrue(settings.isSet(Setting.all().get(key)));
    assertEquals(value, settings.get(Setting.all().get(key)).toString());
  }

  @Test
  void ownEndpointBeatsPyroscopesAddressAndItsProtocol() {
    Settings settings =
        environment("PYROSCOPE_SERVER_ADDRESS", "http://old", "PROFGATE_ENDPOINT", "http://new");

    assertEquals(Collections.singletonList("endpoint"), settings.differences(environment()));
    assertEquals("http://new", settings.get(Setting.ENDPOINT).toString());
  }

  @Test
  void manualListsEverySettingWithItsDefault() throws IOException {
    List<String> manual = Files.readAllLines(Paths.get("../docs/agent.md"));
    for (Setting<?> setting : Setting.all().values()) {
      String row =
          "| `"
              + setting.key
              + "` |"
              + (setting.preset == null || setting.preset.isEmpty()
                  ? ""
                  : " `" + setting.preset + "` |");
      assertTrue(manual.stream().anyMatch(line -> line.startsWith(row)), row);
    }
  }
}
