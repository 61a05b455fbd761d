// Reads lines of debezium-json with Flink's own deserializer, as a table of the row type in the first argument, and
// prints each changelog row as a JSON array: its kind, its fields as text, and last the metadata
// source.table and source.timestamp.
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.flink.api.common.functions.util.ListCollector;
import org.apache.flink.api.common.serialization.DeserializationSchema;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.formats.common.TimestampFormat;
import org.apache.flink.formats.json.debezium.DebeziumJsonDecodingFormat;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.ObjectMapper;
import org.apache.flink.table.connector.source.DynamicTableSource;
import org.apache.flink.table.data.ArrayData;
import org.apache.flink.table.data.GenericRowData;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.types.DataType;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.utils.LogicalTypeParser;
import org.apache.flink.table.types.utils.TypeConversions;

public class FlinkReader {
    // The deserializer only hands these on, to a cluster that is not there.
    static class NoCluster implements DynamicTableSource.Context {
        @SuppressWarnings("unchecked")
        public <T> TypeInformation<T> createTypeInformation(DataType type) { return (TypeInformation<T>) Types.VOID; }
        public <T> TypeInformation<T> createTypeInformation(LogicalType type) { return null; }
        public DynamicTableSource.DataStructureConverter createDataStructureConverter(DataType type) { return null; }
    }

    static String show(Object value) {
        if (value instanceof ArrayData array) return IntStream.range(0, array.size()).map(array::getInt).boxed().toList().toString();
        return value == null ? null : value instanceof byte[] bytes ? HexFormat.of().formatHex(bytes) : value.toString();
    }

    public static void main(String[] arguments) throws Exception {
        LogicalType row = LogicalTypeParser.parse(arguments[0], FlinkReader.class.getClassLoader());
        DebeziumJsonDecodingFormat format = new DebeziumJsonDecodingFormat(false, false, TimestampFormat.ISO_8601);
        format.applyReadableMetadata(List.of("source.table", "source.timestamp"));
        DeserializationSchema<RowData> reader = format.createRuntimeDecoder(new NoCluster(), TypeConversions.fromLogicalToDataType(row));
        reader.open(null);

        BufferedReader in = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        List<RowData> rows = new ArrayList<>();
        for (String line; (line = in.readLine()) != null; ) reader.deserialize(line.getBytes(StandardCharsets.UTF_8), new ListCollector<>(rows));
        PrintStream out = new PrintStream(System.out, true, StandardCharsets.UTF_8);
        for (RowData read : rows) {
            List<String> fields = new ArrayList<>(List.of(read.getRowKind().shortString()));
            for (int i = 0; i < read.getArity(); i++) fields.add(show(((GenericRowData) read).getField(i)));
            out.println(new ObjectMapper().writeValueAsString(fields));
        }
    }
}
