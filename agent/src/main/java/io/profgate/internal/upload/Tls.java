package io.profgate.internal.upload;

import io.profgate.internal.base.Streams;
import io.profgate.internal.settings.Address;
import io.profgate.internal.settings.Setting;
import io.profgate.internal.settings.Settings;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.net.Socket;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.security.KeyFactory;
import java.security.KeyStore;
import java.security.PrivateKey;
import java.security.PublicKey;
import java.security.cert.Certificate;
import java.security.cert.CertificateFactory;
import java.security.spec.PKCS8EncodedKeySpec;
import java.util.Arrays;
import java.util.Base64;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import javax.net.ssl.KeyManager;
import javax.net.ssl.KeyManagerFactory;
import javax.net.ssl.SSLContext;
import javax.net.ssl.SSLParameters;
import javax.net.ssl.SSLSocket;
import javax.net.ssl.SSLSocketFactory;
import javax.net.ssl.TrustManager;
import javax.net.ssl.TrustManagerFactory;

/** Builds TLS sockets from PEM files, and follows those files as certificates are rotated. */
final class Tls {
  private static final Pattern PEM_KEY =
      Pattern.compile("-----BEGIN (RSA |EC )?PRIVATE KEY-----([\\w+/=\\s]+)-----END");
  private static final int MAX_FILE_BYTES = 4 << 20;
  private static final char[] NO_PASSWORD = new char[0];

  private final Settings settings;
  private byte[][] contents;
  private SSLSocketFactory factory;

  Tls(Settings settings) {
    this.settings = settings;
  }

  /** Shakes hands over a connected socket, checking that the certificate names the host. */
  Socket secure(Socket plain, Address server) throws IOException {
    SSLSocket socket =
        (SSLSocket)
            factory()
                .createSocket(plain, server.host.replaceAll("[\\[\\]]", ""), server.port, true);
    SSLParameters parameters = socket.getSSLParameters();
    parameters.setEndpointIdentificationAlgorithm("HTTPS");
    socket.setSSLParameters(parameters);
    socket.startHandshake();
    return socket;
  }

  private SSLSocketFactory factory() throws IOException {
    byte[][] now = {
      read(Setting.TLS_CA_FILE), read(Setting.TLS_CERT_FILE), read(Setting.TLS_KEY_FILE)
    };
    if (!Arrays.deepEquals(now, contents)) {
      try {
        SSLContext context = SSLContext.getInstance("TLS");
        context.init(identity(now[1], now[2]), trust(now[0]), null);
        factory = context.getSocketFactory();
        contents = now;
      } catch (GeneralSecurityException e) {
        throw new IOException("cannot set up TLS from the PROFGATE_TLS_* files: " + e, e);
      }
    }
    return factory;
  }

  private byte[] read(Setting<Path> setting) throws IOException {
    try {
      return settings.isSet(setting)
          ? Streams.readAll(Files.newInputStream(settings.get(setting)), MAX_FILE_BYTES)
          : null;
    } catch (IOException e) {
      throw new IOException("cannot read " + setting + ": " + e, e);
    }
  }

  private static TrustManager[] trust(byte[] authorities)
      throws GeneralSecurityException, IOException {
    if (authorities == null) {
      return null;
    }
    KeyStore store = emptyStore();
    for (Certificate authority : certificates(authorities, Setting.TLS_CA_FILE)) {
      store.setCertificateEntry("ca" + store.size(), authority);
    }
    TrustManagerFactory managers =
        TrustManagerFactory.getInstance(TrustManagerFactory.getDefaultAlgorithm());
    managers.init(store);
    return managers.getTrustManagers();
  }

  private static KeyManager[] identity(byte[] chainPem, byte[] keyPem)
      throws GeneralSecurityException, IOException {
    if (chainPem == null && keyPem == null) {
      return null;
    }
    if (chainPem == null || keyPem == null) {
      throw new IOException(
          "a client certificate needs both "
              + Setting.TLS_CERT_FILE
              + " and "
              + Setting.TLS_KEY_FILE);
    }
    Certificate[] chain = certificates(chainPem, Setting.TLS_CERT_FILE);
    KeyStore store = emptyStore();
    store.setKeyEntry("client", privateKey(keyPem, chain[0].getPublicKey()), NO_PASSWORD, chain);
    KeyManagerFactory managers =
        KeyManagerFactory.getInstance(KeyManagerFactory.getDefaultAlgorithm());
    managers.init(store, NO_PASSWORD);
    return managers.getKeyManagers();
  }

  private static KeyStore emptyStore() throws GeneralSecurityException, IOException {
    KeyStore store = KeyStore.getInstance("JKS");
    store.load(null, null);
    return store;
  }

  private static Certificate[] certificates(byte[] pem, Setting<Path> setting) throws IOException {
    try {
      Certificate[] found =
          CertificateFactory.getInstance("X.509")
              .generateCertificates(new ByteArrayInputStream(pem))
              .toArray(new Certificate[0]);
      if (found.length == 0) {
        throw new GeneralSecurityException("the file is empty");
      }
      return found;
    } catch (GeneralSecurityException e) {
      throw new IOException(setting + " holds no PEM certificate: " + e.getMessage(), e);
    }
  }

  private static PrivateKey privateKey(byte[] pem, PublicKey publicKey)
      throws GeneralSecurityException, IOException {
    Matcher block = PEM_KEY.matcher(new String(pem, StandardCharsets.ISO_8859_1));
    if (!block.find()) {
      throw new IOException(Setting.TLS_KEY_FILE + " holds no unencrypted PEM private key");
    }
    byte[] key = Base64.getMimeDecoder().decode(block.group(2));
    if (block.group(1) != null) {
      // Java reads only PKCS #8: a version, the algorithm as the public key states it, and the bare
      // key.
      byte[] info = publicKey.getEncoded();
      int at = 2 + (info[1] < 0 ? info[1] & 0x7f : 0);
      key =
          der(
              0x30,
              new byte[] {2, 1, 0},
              Arrays.copyOfRange(info, at, at + 2 + info[at + 1]),
              der(4, key));
    }
    return KeyFactory.getInstance(publicKey.getAlgorithm())
        .generatePrivate(new PKCS8EncodedKeySpec(key));
  }

  private static byte[] der(int tag, byte[]... parts) {
    int length = Arrays.stream(parts).mapToInt(part -> part.length).sum();
    ByteArrayOutputStream out = new ByteArrayOutputStream();
    out.write(tag);
    if (length > 0x7f) {
      out.write(length > 0xff ? 0x82 : 0x81);
    }
    if (length > 0xff) {
      out.write(length >> 8);
    }
    out.write(length);
    for (byte[] part : parts) {
      out.write(part, 0, part.length);
    }
    return out.toByteArray();
  }
}
