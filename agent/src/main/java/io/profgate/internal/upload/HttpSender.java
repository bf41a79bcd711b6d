package io.profgate.internal.upload;

import io.profgate.internal.base.Log;
import io.profgate.internal.base.Startup;
import io.profgate.internal.settings.Address;
import io.profgate.internal.settings.Setting;
import io.profgate.internal.settings.Settings;
import java.io.BufferedInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.Proxy;
import java.net.ProxySelector;
import java.net.Socket;
import java.net.SocketException;
import java.net.URI;
import java.util.EnumSet;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import java.util.regex.Pattern;

/**
 * Posts a chunk over a socket of its own. HttpURLConnection would not do: tracing agents make a
 * span of each of its requests, it has no write timeout, and it shares state with the application.
 */
public final class HttpSender implements Sender {
  private static final String LOCALHOST = "localhost";
  private static final Pattern IP_ADDRESS = Pattern.compile("[\\d.]+|\\[.+]");

  private final Settings settings;
  private final Startup startup;
  private final URI endpoint;
  private final Address server;
  private final Tls tls;
  private volatile Socket connection;
  private volatile long deadlineNanos;

  public HttpSender(Settings settings, Startup startup) {
    this.startup = startup;
    this.settings = settings;
    endpoint = settings.get(Setting.ENDPOINT);
    server = Address.of(endpoint);
    tls = endpoint.getScheme().equals("https") ? new Tls(settings) : null;
    if (tls == null
        && (settings.isSet(Setting.TLS_CA_FILE) || settings.isSet(Setting.TLS_CERT_FILE))) {
      Log.warn(
          "the PROFGATE_TLS_* files have no effect, because "
              + Setting.ENDPOINT
              + " does not start with https://");
    }
  }

  @Override
  public String destination() {
    return endpoint.getScheme() + "://" + server;
  }

  @Override
  public boolean isReady() {
    Set<Startup.Part> parts = EnumSet.of(Startup.Part.ADDRESSES);
    URI own = settings.get(Setting.PROXY);
    if (own == null) {
      parts.add(Startup.Part.PROXIES);
    }
    Address peer = own == null || own.getScheme() == null ? server : Address.of(own);
    if (!peer.host.equals(LOCALHOST) && !IP_ADDRESS.matcher(peer.host).matches()) {
      parts.add(Startup.Part.DNS_CACHE);
    }
    if (tls != null) {
      parts.add(Startup.Part.TLS);
    }
    return startup.allows(parts);
  }

  @Override
  public void send(Payload payload) throws IOException {
    HttpRequest request = new HttpRequest(settings, payload);
    Address proxy = proxy();
    Address peer = proxy == null ? server : proxy;
    int timeoutMillis = (int) TimeUnit.NANOSECONDS.toMillis(settings.get(Setting.UPLOAD_TIMEOUT));
    deadlineNanos = System.nanoTime() + settings.get(Setting.UPLOAD_TIMEOUT);
    try (Socket plain = connect(peer, timeoutMillis)) {
      plain.setSoTimeout(timeoutMillis);
      plain.setTcpNoDelay(true);
      if (tls == null) {
        authorize(proxy, request.headers);
        exchange(plain, (proxy == null ? "" : "http://" + server) + request.target, request);
        return;
      }
      if (proxy != null) {
        tunnel(plain, proxy);
      }
      try (Socket secure = tls.secure(plain, server)) {
        exchange(secure, request.target, request);
      }
    } catch (Refusal e) {
      throw e;
    } catch (IOException e) {
      String cause =
          e instanceof SocketException && e.getMessage() != null ? e.getMessage() : Log.describe(e);
      if (System.nanoTime() - deadlineNanos >= 0) {
        cause = "no answer within " + timeoutMillis + " ms";
      }
      throw new IOException(cause + (proxy == null ? "" : " (through the proxy " + proxy + ")"), e);
    } finally {
      connection = null;
    }
  }

  /** Tries each of the host's addresses: "localhost" often has one that nothing listens on. */
  private Socket connect(Address peer, int timeoutMillis) throws IOException {
    IOException failure = null;
    InetAddress[] addresses = resolve(peer.host);
    for (InetAddress address : addresses) {
      Socket socket = new Socket(Proxy.NO_PROXY);
      connection = socket;
      try {
        socket.connect(
            new InetSocketAddress(address, peer.port),
            Math.max(1, timeoutMillis / addresses.length));
        return socket;
      } catch (IOException e) {
        socket.close();
        failure = failure == null ? e : failure;
      }
    }
    throw failure;
  }

  /** The default endpoint needs no lookup, which would fix the settings of the DNS cache. */
  private static InetAddress[] resolve(String host) throws IOException {
    if (host.equals(LOCALHOST)) {
      return new InetAddress[] {InetAddress.getByName("127.0.0.1"), InetAddress.getByName("::1")};
    }
    return InetAddress.getAllByName(host);
  }

  private void exchange(Socket socket, String target, HttpRequest request) throws IOException {
    InputStream in = new BufferedInputStream(socket.getInputStream(), 1024);
    IOException writeFailure = null;
    try {
      OutputStream out = socket.getOutputStream();
      out.write(HttpRequest.head("POST " + target, request.headers));
      for (byte[] part : request.body) {
        out.write(part);
      }
      out.flush();
    } catch (IOException e) {
      // A server that refuses by the headers may close before the body is out. Its reply says why.
      writeFailure = e;
    }
    HttpReply reply;
    try {
      reply = HttpReply.readHead(in);
    } catch (IOException e) {
      throw writeFailure == null ? e : writeFailure;
    }
    judge(reply, reply.readText(in));
  }

  private void judge(HttpReply reply, String text) throws Refusal {
    int status = reply.status;
    if (status < 300) {
      if (!text.isEmpty() && !text.equals("{}")) {
        Log.warnOnce("partly taken", destination() + " took a chunk, and said: " + text);
      }
      return;
    }
    String cure = "";
    if (status == 401 || status == 403) {
      cure = "; check PROFGATE_AUTH_* and " + Setting.TENANT;
    } else if (status == 404 || status == 405 || status < 400) {
      cure = "; check " + Setting.ENDPOINT + " and " + Setting.PROTOCOL;
    }
    throw new Refusal(
        "HTTP " + status + (text.isEmpty() ? "" : " " + text) + cure,
        status == 408 || status == 429 || status >= 500,
        reply.retryAfterNanos());
  }

  private void tunnel(Socket socket, Address proxy) throws IOException {
    Map<String, String> headers = new LinkedHashMap<>();
    headers.put("Host", server.toString());
    authorize(proxy, headers);
    socket.getOutputStream().write(HttpRequest.head("CONNECT " + server, headers));
    int status = HttpReply.readHead(socket.getInputStream()).status;
    if (status >= 300) {
      throw new IOException("CONNECT got HTTP " + status);
    }
  }

  private static void authorize(Address proxy, Map<String, String> headers) {
    if (proxy != null && proxy.credentials != null) {
      headers.put("Proxy-Authorization", HttpRequest.basic(proxy.credentials));
    }
  }

  /** The setting's proxy, else the JVM's; null for none. */
  private Address proxy() {
    URI own = settings.get(Setting.PROXY);
    if (own != null) {
      return own.getScheme() == null ? null : Address.of(own);
    }
    ProxySelector selector = ProxySelector.getDefault();
    if (selector != null && endpoint.getHost() != null) {
      for (Proxy proxy : selector.select(endpoint)) {
        if (proxy.type() == Proxy.Type.HTTP) {
          InetSocketAddress address = (InetSocketAddress) proxy.address();
          String host = address.getHostString();
          return Address.of(
              URI.create(
                  "http://"
                      + (host.contains(":") ? "[" + host + "]" : host)
                      + ":"
                      + address.getPort()));
        }
      }
    }
    return null;
  }

  @Override
  public void abort(boolean now) {
    Socket socket = connection;
    if (socket != null && (now || System.nanoTime() - deadlineNanos >= 0)) {
      try {
        socket.close();
      } catch (IOException e) {
        Log.debug("cannot close the connection: " + e);
      }
    }
  }
}
