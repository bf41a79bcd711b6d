package io.profgate.internal.settings;

import io.profgate.internal.base.Percent;
import java.net.URI;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** The parts of a URL's authority. {@link URI} gives none where a host name has an underscore. */
public final class Address {
  private static final Pattern AUTHORITY =
      Pattern.compile("(?:(.*)@)?(\\[.+]|[^:@]+)(?::(\\d{1,5}))?");

  /** Decoded {@code user:password}, or null. */
  public final String credentials;

  public final String host;
  public final int port;

  private Address(String credentials, String host, int port) {
    this.credentials = credentials;
    this.host = host;
    this.port = port;
  }

  public static Address of(URI url) {
    Matcher parts = AUTHORITY.matcher(url.getRawAuthority());
    Parsers.require(parts.matches(), "a host and an optional port");
    int usualPort = url.getScheme().equals("https") ? 443 : 80;
    return new Address(
        parts.group(1) == null ? null : Percent.decode(parts.group(1)),
        parts.group(2),
        parts.group(3) == null ? usualPort : Integer.parseInt(parts.group(3)));
  }

  /** Host and port, without credentials. */
  @Override
  public String toString() {
    return host + ":" + port;
  }
}
