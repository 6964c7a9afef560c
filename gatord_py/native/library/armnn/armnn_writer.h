// Arm NN's ISendTimelinePacket: the same virtual functions in the same order, in every release from 20.08.
#pragma once
#include "../basics.h"

// The start of libstdc++'s std::string.
struct String {
    const char* text;
    size_t size;
};

struct ArmnnWriter {
    virtual void destroy() {}
    virtual void destroy_and_free() {}
    virtual void commit() {}
    virtual void entity(uint64_t guid) {}
    virtual void event(uint64_t time, int thread, uint64_t guid) {}
    virtual void event_class(uint64_t guid, uint64_t name) {}
    virtual void label(uint64_t guid, const String& text) {}
    virtual void directory() {}
    virtual void link(uint32_t kind, uint64_t guid, uint64_t head, uint64_t tail, uint64_t attribute) {}

    static void* operator new(size_t size) noexcept { return malloc(size); }
    static void operator delete(void* writer) { free(writer); }
};
