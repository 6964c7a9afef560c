#include "opening.h"

#include "../../ring.h"

namespace {

constexpr uint32_t MAGIC = 0x45495434, VERSION_1 = 1 << 22, WORD = 4;

// Every type of packet that Arm NN lists. A table of six would be taken for a release before 20.08.
constexpr uint32_t KNOWN_TYPES[] = {
    METADATA, ACKNOWLEDGEMENT, COUNTER_DIRECTORY, REQUEST_DIRECTORY, COUNTER_SELECTION, packet_type(0, 5),
    ACTIVATE_TIMELINE, DEACTIVATE_TIMELINE, COUNTER_SAMPLE, packet_type(3, 8), packet_type(3, 9),
    TIMELINE_DIRECTORY, TIMELINE_MESSAGES,
};

// In the order of their uids.
constexpr const char* COUNTERS[][3] = {
    {"Network loads", "The number of networks loaded at runtime", "networks"},
    {"Network unloads", "The number of networks unloaded at runtime", "networks"},
    {"Backends registered", "The number of registered backends", "backends"},
    {"Backends unregistered", "The number of unregistered backends", "backends"},
    {"Inferences run", "The number of inferences run", "inferences"},
};

// In the order of their ids.
constexpr const char* MESSAGES[][4] = {
    {"declareLabel", "declare label", "ps", "guid,value"},
    {"declareEntity", "declare entity", "p", "guid"},
    {"declareEventClass", "declare event class", "pp", "guid,nameGuid"},
    {"declareRelationship", "declare relationship", "Ipppp",
     "relationshipType,relationshipGuid,headGuid,tailGuid,attributeGuid"},
    {"declareEvent", "declare event", "@tp", "timestamp,threadId,eventGuid"},
};

template <class T, uint32_t N> constexpr uint32_t count(const T (&)[N]) { return N; }

uint32_t string_size(const char* text) { return WORD + padded(strlen(text)); }

constexpr uint32_t COUNTER_FIXED_SIZE = 8 * WORD;

void add_counter(Packets& packets, uint32_t uid) {
    packets.add_fields(uid << 16 | uid, 0u /* no device or set */, 0u /* a delta */, 1.0 /* its multiplier */);
    uint32_t offset = COUNTER_FIXED_SIZE;
    for (const char* text : COUNTERS[uid]) {
        packets.add_fields(offset);
        offset += string_size(text);
    }
    for (const char* text : COUNTERS[uid]) packets.add_string(text);
}

void add_category(Packets& packets) {
    const char* name = "ArmNN_Runtime";
    uint32_t table_at = 3 * WORD, table_size = count(COUNTERS) * WORD;
    packets.add_fields(count(COUNTERS) << 16, table_at, table_at + table_size);
    uint32_t offset = table_size + string_size(name);
    for (auto& texts : COUNTERS) {
        packets.add_fields(offset);
        offset += COUNTER_FIXED_SIZE;
        for (const char* text : texts) offset += string_size(text);
    }
    packets.add_string(name);
    for (uint32_t uid = 0; uid < count(COUNTERS); ++uid) add_counter(packets, uid);
}

}  // namespace

void add_metadata(Packets& packets, const char* software) {
    const char* texts[] = {"ring" PRELOAD_MARK, "" /* hardware */, software, program_invocation_short_name};
    packets.begin_packet(METADATA);
    packets.add_fields(MAGIC, VERSION_1, uint32_t(RING_LANE_BYTES), uint32_t(getpid()));
    uint32_t offset = 10 * WORD;
    for (const char* text : texts) {
        packets.add_fields(offset);
        offset += strlen(text) + 1;
    }
    packets.add_fields(offset, 0u);
    for (const char* text : texts) packets.add(text, strlen(text) + 1);
    packets.add_fields(count(KNOWN_TYPES) << 16);
    for (uint32_t type : KNOWN_TYPES) packets.add_fields(type, VERSION_1);
}

void add_counter_directory(Packets& packets, bool with_armnn) {
    uint32_t tables_at = 6 * WORD, categories = with_armnn;
    packets.begin_packet(COUNTER_DIRECTORY);
    packets.add_fields(0u /* devices */, tables_at, 0u /* sets */, tables_at, categories << 16, tables_at);
    if (with_armnn) {
        packets.add_fields(WORD);  // the category follows its table
        add_category(packets);
    }
}

void add_timeline_directory(Packets& packets) {
    uint8_t stream_version = 4, pointer_size = 8, thread_id_size = 4;
    packets.begin_packet(TIMELINE_DIRECTORY);
    packets.add_fields(stream_version, pointer_size, thread_id_size, count(MESSAGES));
    for (uint32_t id = 0; id < count(MESSAGES); ++id) {
        packets.add_fields(id);
        for (const char* text : MESSAGES[id]) packets.add_string(text);
    }
}
