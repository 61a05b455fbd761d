// Reads lines of KEY<tab>VALUE with Kafka Connect's JsonConverter, as a sink connector gets them, and prints each as
// JSON in which every value is text: its Java class, its logical type if it has one, and what it holds.
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.Date;
import java.util.HexFormat;
import java.util.LinkedHashMap;
import java.util.Map;
import org.apache.kafka.connect.data.Field;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.data.SchemaAndValue;
import org.apache.kafka.connect.data.Struct;
import org.apache.kafka.connect.json.JsonConverter;

public class ConnectReader {
    static Object show(Schema schema, Object value) {
        if (value == null) return null;
        if (value instanceof Struct struct) {
            struct.validate();
            Map<String, Object> fields = new LinkedHashMap<>();
            fields.put("@", schema.name());
            for (Field field : schema.fields()) fields.put(field.name(), show(field.schema(), struct.get(field)));
            return fields;
        }
        Object shown = value instanceof byte[] bytes ? HexFormat.of().formatHex(bytes)
                : value instanceof Date date ? date.toInstant() : value;
        return value.getClass().getSimpleName() + (schema.name() == null ? "" : " " + schema.name()) + " " + shown;
    }

    static Object read(JsonConverter converter, String text) {
        SchemaAndValue read = converter.toConnectData("t", text.isEmpty() ? null : text.getBytes(StandardCharsets.UTF_8));
        return show(read.schema(), read.value());
    }

    public static void main(String[] arguments) throws Exception {
        JsonConverter keys = new JsonConverter(), values = new JsonConverter();
        keys.configure(Map.of(), true);
        values.configure(Map.of(), false);
        BufferedReader in = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        PrintStream out = new PrintStream(System.out, true, StandardCharsets.UTF_8);
        ObjectMapper json = new ObjectMapper();
        for (String line; (line = in.readLine()) != null; ) {
            String[] parts = line.split("\t", -1);
            out.println(json.writeValueAsString(Arrays.asList(read(keys, parts[0]), read(values, parts[1]))));
        }
    }
}
