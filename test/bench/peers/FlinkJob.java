// Runs a streaming query in a Flink cluster inside this process, once for each line of input.
//
//   FlinkJob SETTINGS TABLE QUERY KEYS USERS RESULT
//
// SETTINGS is a properties file, TABLE the statement that declares the events, and KEYS the number
// of QUERY's leading columns that identify a row. The query may join the table function `users`,
// which looks an id up in the CSV file USERS. Each run writes its final rows to RESULT as CSV, and
// then prints its seconds. The process ends with its input.

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintWriter;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import java.util.Properties;
import java.util.Queue;
import java.util.StringJoiner;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.stream.IntStream;
import org.apache.flink.api.connector.sink2.SinkWriter;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.ConfigurationUtils;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.annotation.DataTypeHint;
import org.apache.flink.table.annotation.FunctionHint;
import org.apache.flink.table.api.Schema;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;
import org.apache.flink.table.connector.ChangelogMode;
import org.apache.flink.table.data.StringData;
import org.apache.flink.table.functions.TableFunction;
import org.apache.flink.types.Row;

public final class FlinkJob {
  /** A lookup table that is wholly cached, which Flink's file connector does not offer. */
  @FunctionHint(output = @DataTypeHint(value = "STRING", bridgedTo = StringData.class))
  public static final class Users extends TableFunction<StringData> {
    private static final Map<Integer, StringData> countries = new HashMap<>();

    static void load(Path file) throws IOException {
      Map<String, StringData> distinct = new HashMap<>();
      for (String line : Files.readAllLines(file)) {
        String[] fields = line.split(",");
        countries.put(Integer.valueOf(fields[0]),
            distinct.computeIfAbsent(fields[1], name -> StringData.fromBytes(name.getBytes())));
      }
    }

    public void eval(Integer id) {
      StringData country = countries.get(id);
      if (country != null) {
        collect(country);
      }
    }
  }

  /** One task's share of the result: the latest row of each key, in memory. */
  private static final class Shard implements SinkWriter<Row> {
    static final Queue<Shard> all = new ConcurrentLinkedQueue<>();

    final Map<Object, Row> rows = new HashMap<>();
    // By now the cluster is up and the job is planned and deployed.
    final long opened = System.nanoTime();
    long finished;
    private final int[] keys;

    Shard(int keyCount) {
      keys = IntStream.range(0, keyCount).toArray();
      all.add(this);
    }

    @Override
    public void write(Row row, Context context) {
      rows.put(keys.length == 1 ? row.getField(0) : Row.project(row, keys), row);
    }

    @Override
    public void flush(boolean endOfInput) {
      finished = System.nanoTime();
    }

    @Override
    public void close() {}
  }

  /** Returns the seconds from the opening of the last shard until all have their last row. */
  private static double run(Configuration settings, String table, String query, int keyCount)
      throws Exception {
    Shard.all.clear();
    var environment = StreamExecutionEnvironment.getExecutionEnvironment(settings);
    var tables = StreamTableEnvironment.create(environment);
    tables.createTemporarySystemFunction("users", Users.class);
    tables.executeSql(table);
    tables.toChangelogStream(tables.sqlQuery(query), Schema.derived(), ChangelogMode.upsert())
        .sinkTo(context -> new Shard(keyCount));
    environment.execute();
    long start = Shard.all.stream().mapToLong(shard -> shard.opened).max().orElseThrow();
    long end = Shard.all.stream().mapToLong(shard -> shard.finished).max().orElseThrow();
    return (end - start) / 1e9;
  }

  private static void writeResult(Path file) throws IOException {
    try (var output = new PrintWriter(Files.newBufferedWriter(file))) {
      for (Shard shard : Shard.all) {
        for (Row row : shard.rows.values()) {
          var line = new StringJoiner(",");
          for (int i = 0; i < row.getArity(); i++) {
            line.add(String.valueOf(row.getField(i)));
          }
          output.println(line);
        }
      }
    }
  }

  public static void main(String[] arguments) throws Exception {
    var settings = new Properties();
    try (var file = Files.newBufferedReader(Path.of(arguments[0]))) {
      settings.load(file);
    }
    if (arguments[2].contains("users(")) {
      Users.load(Path.of(arguments[4]));
    }
    // Flink's own threads must not keep a failed process alive.
    Thread.currentThread().setUncaughtExceptionHandler((thread, error) -> {
      error.printStackTrace();
      System.exit(1);
    });
    var input = new BufferedReader(new InputStreamReader(System.in));
    while (input.readLine() != null) {
      double seconds = run(ConfigurationUtils.createConfiguration(settings), arguments[1],
          arguments[2], Integer.parseInt(arguments[3]));
      writeResult(Path.of(arguments[5]));
      // So that no collection runs during another system's turn.
      Shard.all.clear();
      System.gc();
      System.out.println(seconds);
    }
    System.exit(0);
  }
}
