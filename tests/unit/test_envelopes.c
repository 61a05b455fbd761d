/* Each format's messages to events, and telling the formats apart. In the examples, ' stands for ",
 * and ` for a quote inside a string. */
#include "schemas/envelope/format.h"
#include "tests/unit/checks.h"

struct example {
    const char *value, *want;
    const char *key;
    const char *headers[3][2];
};

#define CASE(text, ...)                                                                            \
    {                                                                                              \
        .value = text, .want = __VA_ARGS__                                                         \
    }
#define CHECK(format, examples) check_examples(format, examples, ARRAY_COUNT(examples))

struct subject {
    const struct example *example;
    struct record record;
    struct json_document value, key;
    struct reading reading;
    struct arena arena;
};

static struct slice spelled(struct arena *arena, const char *text)
{
    struct buffer out = {0};
    for (; *text; text++)
        buffer_append(&out, *text == '\''  ? SLICE("\"")
                            : *text == '`' ? SLICE("\\\"")
                                           : (struct slice){text, 1});
    struct slice copy = {arena_text(arena, buffer_slice(&out)), out.size};
    buffer_free(&out);
    return copy;
}

static bool get_header(const void *handle, size_t index, struct header *header)
{
    const struct example *example = handle;
    if (index >= ARRAY_COUNT(example->headers) || !example->headers[index][0])
        return false;
    *header =
        (struct header){slice_of(example->headers[index][0]), slice_of(example->headers[index][1])};
    return true;
}

static const struct json_token *get_key(void *context)
{
    struct subject *subject = context;
    struct error err;
    const char *key = subject->example->key;
    return key && json_parse(&subject->key, spelled(&subject->arena, key), 1, &err)
               ? subject->key.tokens
               : NULL;
}

static void begin(struct subject *subject, const struct example *example, unsigned depth)
{
    struct error err;
    subject->example = example;
    subject->record = (struct record){.headers = {get_header, example}};
    subject->reading.key = get_key;
    subject->reading.context = subject;
    if (!json_parse(&subject->value, spelled(&subject->arena, example->value), depth, &err))
        fail_msg("%s: %s", example->value, err.message);
    reading_begin(&subject->reading, &subject->record, subject->value.tokens);
}

static void subject_free(struct subject *subject)
{
    reading_free(&subject->reading);
    json_document_free(&subject->value);
    json_document_free(&subject->key);
    arena_free(&subject->arena);
}

static void show_row(struct buffer *out, const char *before, const struct json_token *row)
{
    for (size_t i = 1; row && i < row->span; i += row[i].span)
        buffer_format(out, "%s%.*s=%.*s", i == 1 ? before : " ", SLICE_ARGS(row[i].name),
                      SLICE_ARGS(row[i].text));
}

static void show_event(struct buffer *out, const struct event *event)
{
    static const char *const kinds[] = {"upsert", "delete", "truncate", "nothing"};
    buffer_format(out, "%s%s", out->size ? "; " : "", kinds[event->kind]);
    if (event->kind == EVENT_NOTHING)
        return;
    show_row(out, " ", event->row);
    show_row(out, " was ", event->old_row);
    for (size_t i = 0; i < event->position.count; i++)
        buffer_format(out, "%s%ju", i ? "," : " @", (uintmax_t)event->position.parts[i]);
    if (event->has_time)
        buffer_format(out, " at %jd", (intmax_t)event->time_ns);
    if (event->stamp)
        buffer_format(out, " stamp %.*s", SLICE_ARGS(event->stamp->text));
    buffer_format(out, "%s%s%s", event->snapshot ? " snapshot" : "", event->sparse ? " sparse" : "",
                  event->leads ? " leads" : "");
}

/* A `want` that starts with "!" is a part of the error's message. */
static void check_examples(const struct format *format, const struct example *examples,
                           size_t count)
{
    struct subject subject = {0};
    struct buffer got = {0};
    for (const struct example *example = examples; example < examples + count; example++) {
        struct error err = {0};
        begin(&subject, example, format->flat ? 1 : FORMAT_DEPTH);
        for (bool more = true; more; subject.reading.index++) {
            struct event event = {0};
            more = format->decode(&subject.reading, &event, &err) && event.more;
            show_event(&got, &event);
        }
        const char *want = spelled(&subject.arena, example->want).data;
        if (want[0] == '!' ? err.class != ERROR_RECORD || !strstr(err.message, want + 1)
                           : err.class != ERROR_NONE)
            fail_msg("%s: got <%s>, want <%s>", example->value, err.message, want);
        if (want[0] != '!')
            check_written(example->value, &got, want);
        got.size = 0;
    }
    buffer_free(&got);
    subject_free(&subject);
}

#define FROM(op, connector, source)                                                                \
    "{'op':'" op "','after':{},'source':{'connector':'" connector "'," source "}}"

static void test_sql_server(void **state)
{
    (void)state;
#define COMMIT "'commit_lsn':'00000027:00000ac0:0007'"
    static const struct example examples[] = {
        CASE(FROM("u", "sqlserver",
                  COMMIT ",'change_lsn':'00000027:00000AC0:0002','event_serial_no':2"),
             "upsert @167503727296,7,167503727296,2,2"),
        CASE(
            FROM(
                "u", "sqlserver",
                "'commit_lsn':'ffffffff:ffffffff:ffff','change_lsn':'0:1:2','event_serial_no':'1'"),
            "upsert @18446744073709551615,65535,1,2,1"),
        CASE(FROM("r", "sqlserver", COMMIT ",'change_lsn':null,'event_serial_no':null"),
             "upsert @167503727296,7,0,0,0 snapshot"),
        CASE(FROM("r", "sqlserver", COMMIT ",'snapshot':'incremental'"), "upsert"),
        CASE(FROM("r", "sqlserver", "'commit_lsn':'00'"), "upsert snapshot"),
        CASE(FROM("u", "sqlserver", "'commit_lsn':'27:ac0'"), "!source.commit_lsn"),
        CASE(FROM("u", "sqlserver", "'commit_lsn':'1:2:3:4'"), "!source.commit_lsn"),
        CASE(FROM("u", "sqlserver", "'commit_lsn':'100000000:2:3'"), "!source.commit_lsn"),
        CASE(FROM("u", "sqlserver", COMMIT ",'change_lsn':'1:g:3'"), "!source.change_lsn"),
    };
    CHECK(&format_debezium, examples);
}

static void test_oracle_and_unknown_connectors(void **state)
{
    (void)state;
    static const struct example examples[] = {
        CASE(FROM("u", "oracle", "'scn':'7','commit_scn':'9007199254740993','txSeq':3"),
             "upsert @9007199254740993,3"),
        CASE(FROM("u", "oracle",
                  "'scn':'7','commit_scn':'9','rs_id':' 0x00002a.00000100.0010 ','ssn':4"),
             "upsert @9,7,42,256,16,4"),
        CASE(FROM("u", "oracle", "'scn':'999','commit_scn':null"), "upsert @999,999,0,0,0,0"),
        CASE(FROM("r", "oracle", "'scn':'8','commit_scn':'0'"), "upsert @8 snapshot"),
        CASE(FROM("r", "oracle", "'scn':'0','commit_scn':'0'"), "upsert snapshot"),
        CASE(FROM("r", "oracle", "'scn':'8','snapshot':'incremental'"), "upsert"),
        CASE(FROM("u", "oracle",
                  "'lcr_position':'0000000000000100"
                  "0000000100000001"
                  "00000000000000ff"
                  "0000000000000003"
                  "02'"),
             "upsert @256,4294967297,255,3,2"),
        CASE(FROM("u", "oracle",
                  "'lcr_position':'000000000100"
                  "0000000000000001"
                  "0000000000ff0000"
                  "00000000000301'"),
             "upsert @256,1,16711680,769"),
        CASE(FROM("u", "oracle", "'lcr_position':'xy'"), "!source.lcr_position"),
        CASE(FROM("u", "oracle", "'scn':'1e3'"), "!source.scn"),
        CASE(FROM("u", "oracle", "'scn':'1','rs_id':'12'"), "!source.rs_id"),
        CASE(FROM("u", "db2", "'ts_ms':2,'commit_lsn':'a:b'"), "upsert at 2000000"),
        CASE("{'op':'u','after':{},'source':{'commit_lsn':'0:1:2'}}", "upsert @1,2,0,0,0"),
        CASE("{'op':'u','after':{},'source':{'scn':'5','txSeq':1}}", "upsert @5,1"),
    };
    CHECK(&format_debezium, examples);
}

#define MONGO(op, members) "{'op':'" op "'," members ",'source':{'connector':'mongodb','ord':3}}"
#define FIELD(value) MONGO("c", "'after':'{`v`: " value "}'")
#define DESCRIBED(members) MONGO("u", "'after':null,'updateDescription':{" members "}")

static void test_mongodb_values(void **state)
{
    (void)state;
    static const struct example examples[] = {
        CASE(FIELD("{`$oid`: `65a1f0c2e4b0a1b2c3d4e5f6`}"), "upsert v='65a1f0c2e4b0a1b2c3d4e5f6'"),
        CASE(FIELD("{`$numberLong`: `-9007199254740993`}"), "upsert v=-9007199254740993"),
        CASE(FIELD("{`$numberDecimal`: `1.2345678901234567890123456789012340E+3`}"),
             "upsert v=1.2345678901234567890123456789012340E+3"),
        CASE(FIELD("{`$numberDouble`: `-Infinity`}"), "upsert v='-Infinity'"),
        CASE(FIELD("{`$date`: 1700000000123}"), "upsert v='2023-11-14T22:13:20.123000Z'"),
        CASE(FIELD("{`$date`: {`$numberLong`: `-1`}}"), "upsert v='1969-12-31T23:59:59.999000Z'"),
        CASE(FIELD("{`$date`: `2026-03-01T11:00:00.5+01:00`}"),
             "upsert v='2026-03-01T10:00:00.500000Z'"),
        CASE(FIELD("{`$binary`: `AAEC`, `$type`: `00`}"), "upsert v='AAEC'"),
        CASE(FIELD("{`$binary`: {`base64`: `AAECAwQFBgcICQoLDA0O/w==`, `subType`: `04`}}"),
             "upsert v='00010203-0405-0607-0809-0a0b0c0d0eff'"),
        CASE(FIELD("[1, {`a`: [{`$numberInt`: `2`}], `b`: {}}, {`$undefined`: true}]"),
             "upsert v=[1,{'a':[2],'b':{}},null]"),
        CASE(FIELD("{`$ref`: `c`, `$id`: {`$oid`: `ab`}}"), "upsert v={'$ref':'c','$id':'ab'}"),
        CASE(FIELD("{`$numberLong`: `12x`}"), "!typed value"),
        CASE(FIELD("{`$date`: true}"), "!typed value"),
        CASE(FIELD("{`$binary`: {}}"), "!typed value"),
        CASE(FIELD("{"), "!in the envelope"),
    };
    CHECK(&format_mongodb, examples);
}

static void test_mongodb_changes(void **state)
{
    (void)state;
    static const struct example examples[] = {
        CASE(MONGO("d", "'before':null"), "delete _id=1234", "{'id':'1234'}"),
        CASE(MONGO("d", "'before':null"), "delete _id='1234'", "{'id':'`1234`'}"),
        CASE(MONGO("d", "'before':null"), "delete _id={'a':1}",
             "{'id':'{`a`: {`$numberLong`: `1`}}'}"),
        CASE(MONGO("d", "'before':null"), "delete", "{'id':'{'}"),
        CASE(MONGO("d", "'before':'{`_id`: 1, `v`: 2}'"), "delete _id=1 v=2"),
        CASE(MONGO("u", "'before':'{`_id`: 1, `v`: 2}','after':'{`_id`: 1}'"),
             "upsert _id=1 was _id=1 v=2"),
        CASE(DESCRIBED("'updatedFields':'{`v`: {`$numberLong`: "
                       "`5`}}','removedFields':['w'],'truncatedArrays':[ ]"),
             "upsert v=5 w=null _id=7 sparse", "{'id':'7'}"),
        CASE(DESCRIBED("'updatedFields':null,'removedFields':['w']"), "upsert w=null _id=7 sparse",
             "{'id':'7'}"),
        CASE(DESCRIBED("'updatedFields':'{`a.b`: 1}'"),
             "upsert a='a field that is changed inside' sparse"),
        CASE(DESCRIBED("'truncatedArrays':[{'field':'a','size':-1}]"), "!truncatedArrays"),
        CASE(DESCRIBED("'removedFields':[1]"), "!removedFields"),
        CASE(MONGO("u", "'patch':'{}'"), "!no 'updateDescription'"),
        CASE(MONGO("c", "'after':{}"), "!a string of Extended JSON"),
        CASE(MONGO("c", "'after':'[]'"), "!a document"),
    };
    CHECK(&format_mongodb, examples);
}

static void test_flattened(void **state)
{
    (void)state;
    static const struct example examples[] = {
        CASE("{'id':1,'_v':2}", "upsert id=1 _v=2"),
        CASE("{'id':1,'__op':'r','__lsn':9,'__ts_ms':5,'__source_ts_ms':2}",
             "upsert id=1 at 2000000 snapshot"),
        CASE("{'id':1,'__op':'u','__ts_ms':5}", "upsert id=1"),
        CASE("{'id':1,'__deleted':'true','__source_ts_ms':2,'__source_ts_us':2001}",
             "delete id=1 at 2001000"),
        CASE("{'id':1,'__deleted':false}", "upsert id=1"),
        CASE("{'id':1,'__op':'d','__deleted':'false'}", "delete id=1"),
        CASE("{'id':1,'__op':'u','__sequence':'[`3`,`4`]'}", "upsert id=1 @3,4"),
        CASE("{'id':1,'__sequence':'[`3`,`4`]'}", "upsert id=1"),
        CASE("{'id':1,'__op':'u','__source_file':'b.02','__source_pos':4,'__source_row':1}",
             "upsert id=1 @2,4,1"),
        CASE("{'id':1,'__op':'u','__file':'b.02','__pos':4}", "upsert id=1 @2,4,0"),
        CASE("{'id':1,'__op':'u','__commit_lsn':'0:1:2','__change_lsn':'0:1:1','__event_serial_no':"
             "2}",
             "upsert id=1 @1,2,1,1,2"),
        CASE("{'id':1,'__op':'u','__scn':'4'}", "upsert id=1"),
        CASE("{'id':1}", "delete id=1 @3,4 at 2000000", NULL,
             {{"__op", "d"}, {"__source_ts_ms", "2"}, {"__sequence", "[\"3\",\"4\"]"}}),
        CASE("{'id':1}", "delete id=1", NULL,
             {{"__op", "\"d\""}, {"__debezium.context.taskId", "0"}}),
        CASE("{'ts_ms':1}", "nothing"),
        CASE("{'id':1,'__op':'x'}", "!__op"),
        CASE("{'id':1,'__deleted':'yes'}", "!__deleted"),
        CASE("{'before':null,'after':{},'source':{},'op':'c'}", "!whole Debezium envelope"),
    };
    CHECK(&format_flattened, examples);
}

#define MAXWELL(type, members) "{'database':'d','table':'t','ts':2,'type':'" type "'," members "}"

static void test_maxwell(void **state)
{
    (void)state;
    static const struct example examples[] = {
        CASE(MAXWELL("insert", "'xid':9,'xoffset':1,'data':{'id':1}"), "upsert id=1 at 2000000000"),
        CASE(MAXWELL("update",
                     "'position':'m.000006:800','xoffset':3,'data':{'id':2},'old':{'id':1}"),
             "upsert id=2 was id=1 @6,800,3 at 2000000000 sparse"),
        CASE(MAXWELL("delete", "'position':'m.1000000:4','commit':true,'data':{'id':1}"),
             "delete id=1 @1000000,4,18446744073709551615 at 2000000000"),
        CASE(MAXWELL("bootstrap-insert", "'data':{'id':1}"), "upsert id=1 at 2000000000 snapshot"),
        CASE(MAXWELL("bootstrap-start", "'data':{}"), "nothing"),
        CASE(MAXWELL("table-alter", "'sql':'ALTER TABLE t'"), "nothing"),
        CASE(MAXWELL("replace", "'data':{}"), "!'type'"),
        CASE(MAXWELL("insert", "'data':[]"), "!'data'"),
        CASE(MAXWELL("update", "'data':{},'old':7"), "!'old'"),
        CASE(MAXWELL("insert", "'data':{},'position':'m.6'"), "!'position'"),
        CASE("{'id':1}", "!not a Maxwell message"),
    };
    CHECK(&format_maxwell, examples);
}

#define CANAL(type, members) "{'isDdl':false,'type':'" type "'," members "}"
#define TYPED(type, value)                                                                         \
    CANAL("INSERT", "'mysqlType':{'z':'int','v':'" type "'},'data':[{'v':'" value "'}]")

static void test_canal_messages(void **state)
{
    (void)state;
    static const struct example examples[] = {
        CASE(CANAL("INSERT", "'es':2,'mysqlType':{'id':'int'},'data':[{'id':'1'}, "
                             "{'v':'x','id':'2'},{'id':null}]"),
             "upsert id=1 at 2000000; upsert v='x' id=2 at 2000000; upsert id=null at 2000000"),
        CASE(CANAL(
                 "UPDATE",
                 "'mysqlType':{'id':'int'},'data':[{'id':'2'},{'id':'4'}],'old':[{'id':'1'},null]"),
             "upsert id=2 was id=1 sparse; upsert id=4 sparse"),
        CASE(CANAL("DELETE", "'data':[{'id':'1'}],'old':null"), "delete id='1'"),
        CASE(CANAL("INSERT", "'data':[]"), "nothing"),
        CASE(CANAL("QUERY", "'data':null"), "nothing"),
        CASE("{'isDdl':true,'type':'ALTER','data':null}", "nothing"),
        CASE("{'isDdl':true,'type':'TRUNCATE','es':2,'data':null}", "truncate at 2000000"),
        CASE(CANAL("MERGE", "'data':[]"), "!'type'"),
        CASE(CANAL("INSERT", "'data':null"), "!'data'"),
        CASE(CANAL("INSERT", "'data':[{},7]"), "!'data'"),
        CASE(CANAL("UPDATE", "'data':[{},{}],'old':[{}]"), "!as long as"),
        CASE(CANAL("INSERT", "'data':[{}],'mysqlType':{'id':4}"), "!mysqlType"),
    };
    CHECK(&format_canal, examples);
}

static void test_canal_values(void **state)
{
    (void)state;
    static const struct example examples[] = {
        CASE(TYPED("INT(8) unsigned zerofill", "00000120"), "upsert v=120"),
        CASE(TYPED("bigint unsigned", "18446744073709551615"), "upsert v=18446744073709551615"),
        CASE(TYPED("decimal(8, 3)", "-0.500"), "upsert v=-0.500"),
        CASE(TYPED("double", "1.0E10"), "upsert v=1.0E10"),
        CASE(TYPED("varchar(9)", "007"), "upsert v='007'"),
        CASE(TYPED("date", "2026-03-01"), "upsert v='2026-03-01'"),
        CASE(TYPED("datetime(3)", "2026-03-01 10:22:47.048"),
             "upsert v='2026-03-01T10:22:47.048000'"),
        CASE(TYPED("timestamp", "0000-00-00 00:00:00"), "upsert v=null"),
        CASE(TYPED("time(1)", "-838:59:58.5"), "upsert v='-838:59:58.500000'"),
        CASE(TYPED("time", "07:05:00"), "upsert v='07:05:00.000000'"),
        CASE(TYPED("blob", "\\u0000\\u00ff\xc3\xa9"), "upsert v='AP/p'"),
        CASE(TYPED("varbinary(3)", ""), "upsert v=''"),
        CASE(TYPED("enum(\\u0027a\\u0027,\\u0027it\\u0027\\u0027s, b\\u0027)", "1"),
             "upsert v='a'"),
        CASE(TYPED("enum(\\u0027a\\u0027\\u0027,\\u0027,\\u0027b\\u0027)", "2"), "upsert v='b'"),
        CASE(TYPED("enum", "2"), "upsert v='2'"),
        CASE(TYPED("set(\\u0027a\\u0027,\\u0027b\\u0027,\\u0027c\\u0027)", "5"), "upsert v='a,c'"),
        CASE(TYPED("set(\\u0027a\\u0027)", "0"), "upsert v=''"),
        CASE(TYPED("int", "abc"), "!column 'v'"),
        CASE(TYPED("int", ""), "!column 'v'"),
        CASE(TYPED("date", "2026-02-30"), "!column 'v'"),
        CASE(TYPED("time", "10:61:00"), "!column 'v'"),
        CASE(TYPED("blob", "\\u0100"), "!column 'v'"),
    };
    CHECK(&format_canal, examples);
}

static void test_canal_gives_its_types(void **state)
{
    (void)state;
    static const struct type want[] = {{TYPE_INTEGER, 8, 0},  {TYPE_INTEGER, 64, 0},
                                       {TYPE_DECIMAL, 20, 0}, {TYPE_DECIMAL, 8, 3},
                                       {TYPE_DECIMAL, 5, 0},  {TYPE_STRING, 0, 0}};
    static const struct example example =
        CASE(CANAL("INSERT", "'data':[{}],'mysqlType':{'f':'tinyint(1)','e':'INT "
                             "unsigned','d':'bigint(20) UNSIGNED',"
                             "'c':'numeric(8, 3)','b':'decimal(5)','a':'json'}"),
             "");
    struct subject subject = {0};
    struct event event = {0};
    struct error err;
    begin(&subject, &example, FORMAT_DEPTH);
    assert_true(format_canal.decode(&subject.reading, &event, &err));
    assert_int_equal(event.types->count, ARRAY_COUNT(want));
    for (size_t i = 0; i < ARRAY_COUNT(want); i++) {
        assert_int_equal(event.types->columns[i].name.data[0], 'f' - i);
        assert_true(type_equal(event.types->columns[i].type, want[i]));
    }
    subject_free(&subject);
}

#define OGG(op, members) "{'op_type':'" op "'," members "}"

static void test_goldengate(void **state)
{
    (void)state;
    static const struct example examples[] = {
        CASE(OGG("I", "'op_ts':'1970-01-01 "
                      "00:00:02.000001','pos':'00000000010000001444','after':{'ID':1}"),
             "upsert ID=1 @0,10000001444 at 2000001000"),
        CASE(OGG("U", "'pos':'00099999999999999999998','before':{'ID':1},'after':{'ID':2}"),
             "upsert ID=2 was ID=1 @9,9999999999999999998 sparse"),
        CASE(OGG("U", "'after':{'A':null,'A_isMissing':true,'B_isMissing':false,'B':null,'C_"
                      "isMissing':true,'D':1,'C':0}"),
             "upsert B=null D=1 sparse"),
        CASE(OGG("D", "'before':{'ID':1},'after':null"), "delete ID=1"),
        CASE(OGG("T", "'pos':'7'"), "truncate @0,7"),
        CASE(OGG("U", "'table':'S.T','current_ts':'x','primary_keys':['ID'],'tokens':{'R':'1'},'ID'"
                      ":1,'V':2"),
             "upsert ID=1 V=2 sparse"),
        CASE(OGG("D", "'table':'S.T','ID':1"), "delete ID=1"),
        CASE(OGG("K", "'after':{}"), "!op_type"),
        CASE(OGG("I", "'after':null"), "!'after'"),
        CASE(OGG("D", "'after':{}"), "!'before'"),
        CASE(OGG("I", "'after':{},'op_ts':'yesterday'"), "!op_ts"),
        CASE(OGG("I", "'after':{},'pos':'100000000000000000000000000000000000000'"), "!38 digits"),
    };
    CHECK(&format_goldengate, examples);
}

#define DMS(operation, data, metadata)                                                             \
    "{'data':{" data "},'metadata':{'record-type':'data','operation':'" operation "'" metadata "}" \
    "}"
#define CONTROL(operation) "{'metadata':{'record-type':'control','operation':'" operation "'}}"

static void test_dms(void **state)
{
    (void)state;
    static const struct example examples[] = {
        CASE(DMS("load", "'id':1,'AR_H_CHANGE_SEQ':''",
                 ",'timestamp':'1970-01-01T00:00:02.000001Z'"),
             "upsert id=1 at 2000001000 snapshot leads"),
        CASE(DMS("insert", "'id':1",
                 ",'timestamp':'1970-01-01T00:00:09Z','commit-timestamp':'1970-01-01T00:00:02Z'"),
             "upsert id=1 at 2000000000"),
        CASE(DMS("update", "'id':1,'ar_h_change_seq':'20260301102247040000000000000000057'", ""),
             "upsert id=1 @2026030110224704,57"),
        CASE(DMS("update", "'id':2,'BI_id':1,'BI_gone':'x'", ""),
             "upsert id=2 BI_gone='x' was id=1"),
        CASE(DMS("update", "'id':2,'BI_score':7", ""), "upsert id=2 BI_score=7"),
        CASE(DMS("insert", "'id':2,'BI_id':null", ""), "upsert id=2"),
        CASE("{'data':{'id':2},'old':{'id':1},'metadata':{'record-type':'data','operation':'update'"
             "}}",
             "upsert id=2 was id=1"),
        CASE(DMS("delete", "'id':1",
                 ",'stream-position':'mysql-bin.000017:1113:0:1210:73:mysql-bin.000017:979','"
                 "transaction-record-id':2"),
             "delete id=1 @17,1113,2"),
        CASE(DMS("delete", "'id':1",
                 ",'stream-position':'00000002/7C007178.3.00000002/"
                 "7C007178','transaction-record-id':2"),
             "delete id=1"),
        CASE(CONTROL("create-table"), "nothing"),
        CASE(CONTROL("truncate-table"), "truncate"),
        CASE(DMS("merge", "", ""), "!metadata.operation"),
        CASE(DMS("update", "'AR_H_CHANGE_SEQ':'x'", ""), "!AR_H_CHANGE_SEQ"),
        CASE("{'metadata':{'record-type':'data','operation':'insert'}}", "!'data'"),
        CASE("{'metadata':{'record-type':'other'}}", "!record-type"),
    };
    CHECK(&format_dms, examples);
}

#define DELTA(type, members) "{'id':1,'_change_type':'" type "','_commit_version':3" members "}"

static void test_delta(void **state)
{
    (void)state;
    static const struct example examples[] = {
        CASE(DELTA("insert", ""), "upsert id=1 @3 stamp 3"),
        CASE(DELTA("update_preimage", ""), "delete id=1 @3 stamp 3 leads"),
        CASE(DELTA("delete", ",'_commit_timestamp':'1970-01-01 00:00:02.5'"),
             "delete id=1 @3 at 2500000000 leads"),
        CASE(DELTA("update_postimage", ",'_commit_timestamp':1700000000"),
             "upsert id=1 @3 at 1700000000000000000"),
        CASE(DELTA("insert", ",'_commit_timestamp':1700000000001"),
             "upsert id=1 @3 at 1700000000001000000"),
        CASE(DELTA("insert", ",'_commit_timestamp':1700000000000001"),
             "upsert id=1 @3 at 1700000000000001000"),
        CASE(DELTA("insert", ",'_commit_timestamp':1700000000000000001"),
             "upsert id=1 @3 at 1700000000000000001"),
        CASE(DELTA("update", ""), "!_change_type"),
        CASE(DELTA("insert", ",'_commit_timestamp':'noon'"), "!_commit_timestamp"),
        CASE("{'_change_type':'insert'}", "!no '_commit_version'"),
    };
    CHECK(&format_delta, examples);
}

static void test_iud(void **state)
{
    (void)state;
    static const struct example examples[] = {
        CASE("{'id':1,'__END_AT':null,'__change':'I','__seq':2,'__stamp':{'a':1},'__late':false}",
             "upsert id=1 __END_AT=null @2 stamp {'a':1}"),
        CASE("{'id':1,'__change':'D','__seq':3,'__stamp':'1970-01-01T00:00:02Z'}",
             "delete id=1 @3 at 2000000000 stamp '1970-01-01T00:00:02Z'"),
        CASE("{'id':1,'__change':'U','__seq':3,'__stamp':'v2'}", "upsert id=1 @3 stamp 'v2'"),
        CASE("{'id':1,'__change':'X','__seq':3}", "!__change"),
        CASE("{'id':1,'__change':'U','__seq':-3}", "!__seq"),
        CASE("{'id':1}", "!not from an iud feed"),
    };
    CHECK(&format_iud, examples);
}

static void test_detection(void **state)
{
    (void)state;
    static const struct example examples[] = {
        CASE("{'before':null,'after':{'id':1},'op':'c'}", "debezium"),
        CASE("{'op':'t','source':{'connector':'mysql','ts_ms':1}}", "debezium"),
        CASE("{'source':{},'databaseName':'d','ddl':'DROP TABLE t','tableChanges':[]}", "debezium"),
        CASE("{'status':'END','id':'7','event_count':1,'data_collections':[]}", "debezium"),
        CASE(MONGO("d", "'after':null"), "debezium-mongodb"),
        CASE("{'id':1,'__deleted':'false'}", "debezium-flattened"),
        CASE("{'id':1,'__op':'c'}", "debezium-flattened"),
        CASE("{'id':1}", "debezium-flattened", NULL,
             {{"__debezium.context.connectorName", "mysql"}}),
        CASE(MAXWELL("insert", "'data':{}"), "maxwell"),
        CASE("{'type':'database-drop','database':'d','ts':2000,'sql':'DROP DATABASE d'}",
             "maxwell"),
        CASE(CANAL("INSERT", "'database':'d','table':'t','ts':2,'data':[]"), "canal"),
        CASE("{'isDdl':true,'type':'CREATE','es':1,'data':null,'sql':''}", "canal"),
        CASE(OGG("I", "'op_ts':'x','after':{},'source':{}"), "goldengate"),
        CASE(OGG("T", "'op_ts':'x','pos':'1','table':'S.T'"), "goldengate"),
        CASE(DMS("load", "", ""), "dms"),
        CASE(CONTROL("create-table"), "dms"),
        CASE(DELTA("insert", ",'op':'c','before':null,'after':{}"), "delta-cdf"),
        CASE(DELTA("insert", ",'__op':'c','__change':'I','__seq':1"), "iud"),

        CASE("{'id':1,'op':'u','seq':2,'type':'insert','table':'t','data':{'a':1}}", "none"),
        CASE("{'id':1,'op':'u','before':3,'after':4}", "none"),
        CASE("{'id':1,'op':'resize','source':{'connector':'web'},'after':{'w':2}}", "none"),
        CASE("{'id':1,'op':'c','source':'web'}", "none"),
        CASE("{'database':'d','table':'t','type':'report','ts':1,'data':{}}", "none"),
        CASE("{'database':'d','table':'t','type':'insert','ts':1,'data':'x','sql':'y'}", "none"),
        CASE("{'id':1,'op_type':'I','op_ts':'2026-03-01 10:00:00'}", "none"),
        CASE("{'id':1,'op_type':'pay','table':'4','op_ts':'x','pos':'till 2'}", "none"),
        CASE("{'id':1,'data':{},'metadata':{'operation':'insert'}}", "none"),
        CASE("{'id':1,'isDdl':false,'type':'x','database':'d'}", "none"),
        CASE("{'id':1,'ddl':'x','source':'migration'}", "none"),
        CASE("{'id':1,'status':'END','event_count':3}", "none"),
        CASE("{'id':1,'ts_ms':1,'__deleted':false,'_change_type':'insert'}", "none"),
    };
    struct subject subject = {0};
    for (size_t i = 0; i < ARRAY_COUNT(examples); i++) {
        begin(&subject, &examples[i], FORMAT_DEPTH);
        const struct format *format = format_detect(NULL, &subject.reading);
        check_bytes(examples[i].value, slice_of(format ? format->name : "none"),
                    slice_of(examples[i].want));
        if (format) {
            assert_ptr_equal(format_named(format->name), format);
            assert_ptr_equal(format_detect(format->option, &subject.reading), format);
        }
        assert_null(format_detect("plain", &subject.reading));
    }
    assert_ptr_equal(format_default("debezium"), &format_flattened);
    assert_ptr_equal(format_default(NULL), &format_plain);
    subject_free(&subject);
}

static void test_formats_name_their_keys(void **state)
{
    (void)state;
    static const struct example examples[] = {
        CASE(MONGO("c", "'after':'{}'"), "_id;"),
        CASE(MAXWELL("insert", "'data':{},'primary_key_columns':['a','b']"), "a;b;", "{'pk.c':1}"),
        CASE(MAXWELL("insert", "'data':{}"), "c;d;",
             "{'database':'d','table':'t','pk.c':1,'pk.d':2}"),
        CASE(MAXWELL("insert", "'data':{}"), "", "{'database':'d','table':'t','_uuid':'x'}"),
        CASE(CANAL("INSERT", "'data':[],'pkNames':['\\u0061']"), "a;"),
        CASE(CANAL("INSERT", "'data':[],'pkNames':null"), ""),
        CASE(OGG("I", "'pos':'1','after':{},'primary_keys':['ID']"), "ID;"),
    };
    struct subject subject = {0};
    struct buffer got = {0};
    for (size_t i = 0; i < ARRAY_COUNT(examples); i++) {
        const struct slice *names;
        begin(&subject, &examples[i], FORMAT_DEPTH);
        size_t count = format_detect(NULL, &subject.reading)->name_keys(&subject.reading, &names);
        for (size_t key = 0; key < count; key++)
            buffer_format(&got, "%.*s;", SLICE_ARGS(names[key]));
        check_written(examples[i].value, &got, examples[i].want);
    }
    buffer_free(&got);
    subject_free(&subject);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_sql_server),
        cmocka_unit_test(test_oracle_and_unknown_connectors),
        cmocka_unit_test(test_mongodb_values),
        cmocka_unit_test(test_mongodb_changes),
        cmocka_unit_test(test_flattened),
        cmocka_unit_test(test_maxwell),
        cmocka_unit_test(test_canal_messages),
        cmocka_unit_test(test_canal_values),
        cmocka_unit_test(test_canal_gives_its_types),
        cmocka_unit_test(test_goldengate),
        cmocka_unit_test(test_dms),
        cmocka_unit_test(test_delta),
        cmocka_unit_test(test_iud),
        cmocka_unit_test(test_detection),
        cmocka_unit_test(test_formats_name_their_keys),
    };
    return cmocka_run_group_tests_name("envelopes", tests, NULL, NULL);
}
