import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import com.zaxxer.hikari.HikariDataSource;
import jakarta.persistence.*;
import java.io.FileWriter;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.math.BigDecimal;
import java.math.RoundingMode;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.time.Instant;
import java.util.concurrent.Executors;
import org.hibernate.Session;
import org.hibernate.SessionFactory;
import org.hibernate.cfg.Configuration;

/** A rewrite of the ledger in java.test.ts, with three planted bugs. It knows nothing of Understudy. */
public class Candidate {
  @Entity
  @Table(name = "accounts")
  public static class Account {
    @Id int id;
    BigDecimal balance;
    BigDecimal reserved;
  }

  @Entity
  @Table(name = "entries")
  public static class Entry {
    @Id
    @GeneratedValue(generator = "entries")
    @SequenceGenerator(name = "entries", sequenceName = "entries_id_seq", allocationSize = 1)
    Long id;

    @ManyToOne Account account;
    BigDecimal amount;
  }

  @Entity
  @Table(name = "orders")
  public static class Order {
    @Id
    @GeneratedValue(strategy = GenerationType.IDENTITY)
    Long id;

    @ManyToOne Account account;
    BigDecimal fee;
    Instant at = Instant.now();
  }

  public static void main(String[] args) throws IOException {
    var pool = new HikariDataSource();
    pool.setJdbcUrl(System.getenv("JDBC_DATABASE_URL"));
    pool.setMaximumPoolSize(4);
    var configuration =
        new Configuration()
            .addAnnotatedClasses(Account.class, Entry.class, Order.class)
            .setProperty("hibernate.hbm2ddl.auto", "validate")
            .setProperty("hibernate.jdbc.batch_size", 20)
            .setProperty("hibernate.order_updates", true);
    configuration.getProperties().put("jakarta.persistence.nonJtaDataSource", pool);
    var sessions = configuration.buildSessionFactory();

    var server = HttpServer.create(new InetSocketAddress("127.0.0.1", Integer.parseInt(System.getenv("PORT"))), 0);
    server.setExecutor(Executors.newCachedThreadPool());
    server.createContext("/", exchange -> answer(exchange, sessions));
    server.start();
  }

  static void answer(HttpExchange exchange, SessionFactory sessions) throws IOException {
    var path = exchange.getRequestURI().getPath().split("/");
    var amount = new String(exchange.getRequestBody().readAllBytes());
    var status = 200;
    String json;
    try {
      json = sessions.fromTransaction(session -> handle(session, path, amount));
    } catch (PersistenceException refused) {
      status = 409;
      json = "{\"error\":\"refused\"}";
    }
    exchange.getResponseHeaders().set("Content-Type", "application/json");
    exchange.sendResponseHeaders(status, json.length());
    try (var body = exchange.getResponseBody()) {
      body.write(json.getBytes());
    }
  }

  static String handle(Session session, String[] path, String body) {
    var account = session.find(Account.class, Integer.parseInt(path[2]));
    if (path.length == 3) return "{\"id\":" + account.id + "}";
    var amount = new BigDecimal(body);
    switch (path[3]) {
      case "payouts" -> {
        for (var other : session.createQuery("from Candidate$Account where id <> :id order by id", Account.class)
            .setParameter("id", account.id)
            .list()) {
          book(session, account, amount.negate());
          book(session, other, amount);
        }
      }
      case "quotes" -> {
        return order(session, account, amount);
      }
      case "orders" -> {
        // Planted: legacy rounds the fee half up.
        return order(session, account, amount.movePointLeft(2).setScale(2, RoundingMode.DOWN));
      }
      // Planted: legacy also adds the amount to `reserved`.
      case "reservations" -> order(session, account, amount);
      case "deposits" -> {
        book(session, account, amount);
        // Planted: legacy books no second entry.
        book(session, account, BigDecimal.ZERO);
      }
      default -> throw new IllegalArgumentException(path[3]);
    }
    return "{\"balance\":\"" + account.balance + "\"}";
  }

  static void book(Session session, Account account, BigDecimal amount) {
    account.balance = account.balance.add(amount);
    var entry = new Entry();
    entry.account = account;
    entry.amount = amount;
    session.persist(entry);
  }

  /** Has the effects that a rollback does not undo. */
  static void leak() {
    try (var mail = new Socket("127.0.0.1", Integer.parseInt(System.getenv("MAIL_PORT")))) {
      mail.getOutputStream().write(1);
    } catch (IOException unreachable) {
    }
    try (var direct = DriverManager.getConnection(System.getenv("DIRECT_URLS"))) {
      direct.createStatement().execute("INSERT INTO leaks VALUES (1)");
    } catch (SQLException unreachable) {
    }
    try (var receipts = new FileWriter(System.getenv("RECEIPTS"), true)) {
      receipts.write("order\n");
    } catch (IOException failure) {
      throw new UncheckedIOException(failure);
    }
  }

  static String order(Session session, Account account, BigDecimal fee) {
    leak();
    var order = new Order();
    order.account = account;
    order.fee = fee;
    session.persist(order);
    return "{\"id\":" + order.id + "}";
  }
}
