package com.example.orders;

import com.zaxxer.hikari.HikariDataSource;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;

/** Orders in a database, behind a pool of four connections. */
final class Orders {
  private static final int ORDERS = 60;

  private final HikariDataSource pool = new HikariDataSource();

  Orders() throws SQLException {
    pool.setJdbcUrl("jdbc:h2:mem:orders;DB_CLOSE_DELAY=-1");
    pool.setMaximumPoolSize(4);
    try (Connection connection = pool.getConnection();
        Statement statement = connection.createStatement()) {
      // With no index, each query reads every line.
      statement.execute(
          "CREATE TABLE line AS SELECT MOD(x, "
              + ORDERS
              + ") AS order_id, x AS cents"
              + " FROM SYSTEM_RANGE(1, 20000)");
    }
  }

  long count() throws SQLException {
    try (Connection connection = pool.getConnection();
        ResultSet rows = connection.createStatement().executeQuery("SELECT COUNT(*) FROM line")) {
      rows.next();
      return rows.getLong(1);
    }
  }

  /** It keeps its connection while a slow partner takes the rows. */
  long slowExport() throws SQLException, InterruptedException {
    try (Connection connection = pool.getConnection()) {
      connection.createStatement().execute("SELECT * FROM line LIMIT 10");
      Thread.sleep(600);
      return ORDERS;
    }
  }

  /** One query for each order, where one for all would do. */
  long listWithTotals() throws SQLException {
    long total = 0;
    try (Connection connection = pool.getConnection();
        PreparedStatement query =
            connection.prepareStatement("SELECT SUM(cents) FROM line WHERE order_id = ?")) {
      for (int order = 0; order < ORDERS; order++) {
        query.setInt(1, order);
        ResultSet rows = query.executeQuery();
        rows.next();
        total += rows.getLong(1);
      }
    }
    return total;
  }
}
