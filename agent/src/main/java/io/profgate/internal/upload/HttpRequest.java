package io.profgate.internal.upload;

import io.profgate.internal.base.Percent;
import io.profgate.internal.base.Version;
import io.profgate.internal.settings.Address;
import io.profgate.internal.settings.Setting;
import io.profgate.internal.settings.Settings;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Base64;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.StringJoiner;
import java.util.TreeMap;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;

/** The target, headers and body of one upload. */
final class HttpRequest {
  final String target;
  final Map<String, String> headers = new TreeMap<>(String.CASE_INSENSITIVE_ORDER);
  final List<byte[]> body = new ArrayList<>();

  HttpRequest(Settings settings, Payload payload) {
    URI endpoint = settings.get(Setting.ENDPOINT);
    Address server = Address.of(endpoint);
    String base = endpoint.getRawPath().replaceFirst("(/v1/jfr|/ingest)?/*$", "");
    headers.put(
        "Host",
        server
            .toString()
            .replaceFirst(endpoint.getScheme().equals("https") ? ":443$" : ":80$", ""));
    headers.put("User-Agent", "profgate-agent/" + Version.TEXT);
    headers.put("Connection", "close");
    if (settings.isSet(Setting.AUTH_USER)) {
      headers.put(
          "Authorization",
          basic(
              settings.get(Setting.AUTH_USER)
                  + ":"
                  + Objects.toString(settings.get(Setting.AUTH_PASSWORD), "")));
    } else if (settings.isSet(Setting.AUTH_TOKEN)) {
      headers.put("Authorization", "Bearer " + settings.get(Setting.AUTH_TOKEN));
    } else if (server.credentials != null) {
      headers.put("Authorization", basic(server.credentials));
    }
    if (settings.isSet(Setting.TENANT)) {
      headers.put("X-Scope-OrgID", settings.get(Setting.TENANT));
    }
    headers.putAll(settings.get(Setting.HEADERS));

    if (settings.get(Setting.PROTOCOL).equals("pyroscope")) {
      target = base + "/ingest?" + pyroscopeQuery(settings, payload);
      addForm(payload);
    } else {
      target = base + "/v1/jfr?" + Percent.query(payload.resource);
      headers.put("Content-Type", "application/octet-stream");
      headers.put("Content-Encoding", "gzip");
      body.add(payload.gzip);
    }
    headers.put(
        "Content-Length", String.valueOf(body.stream().mapToInt(part -> part.length).sum()));
  }

  static String basic(String credentials) {
    return "Basic " + Base64.getEncoder().encodeToString(bytes(credentials));
  }

  static byte[] head(String requestLine, Map<String, String> headers) {
    StringBuilder head = new StringBuilder(requestLine).append(" HTTP/1.1\r\n");
    headers.forEach((name, value) -> head.append(name).append(": ").append(value).append("\r\n"));
    return bytes(head.append("\r\n").toString());
  }

  private static String pyroscopeQuery(Settings settings, Payload payload) {
    // Pyroscope makes a series of each label set, so it gets the static labels and not the
    // resource.
    StringJoiner labels = new StringJoiner(",", "{", "}");
    new TreeMap<>(settings.get(Setting.LABELS))
        .forEach(
            (key, value) ->
                labels.add(key.replaceAll("[^\\w.]", "_") + "=" + value.replaceAll("[{},=]", "_")));
    Map<String, String> query = new LinkedHashMap<>();
    query.put("name", payload.resource.get("service.name").replaceAll("[^\\w./-]", "_") + labels);
    query.put("from", String.valueOf(TimeUnit.NANOSECONDS.toMillis(payload.startEpochNanos)));
    query.put(
        "until",
        String.valueOf(
            TimeUnit.NANOSECONDS.toMillis(payload.startEpochNanos + payload.durationNanos)));
    query.put("sampleRate", String.valueOf(Payload.sampleRate(settings)));
    query.put("spyName", "javaspy");
    query.put("format", "jfr");
    return Percent.query(query);
  }

  private void addForm(Payload payload) {
    String boundary = "profgate" + Long.toHexString(ThreadLocalRandom.current().nextLong());
    headers.put("Content-Type", "multipart/form-data; boundary=" + boundary);
    body.add(
        bytes(
            "--"
                + boundary
                + "\r\nContent-Disposition: form-data; name=\"jfr\"; filename=\"jfr\"\r\n"
                + "Content-Type: application/octet-stream\r\n\r\n"));
    body.add(payload.gzip);
    body.add(bytes("\r\n--" + boundary + "--\r\n"));
  }

  private static byte[] bytes(String text) {
    return text.getBytes(StandardCharsets.UTF_8);
  }
}
