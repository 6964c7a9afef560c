// Finding another library's functions by their mangled names, and changing its tables of virtual functions.
//
// A library that is linked with -Bsymbolic-functions calls its own functions directly, so none of those calls can be
// interposed. Its tables can still be changed, and calls that come from outside it can still be interposed.
#pragma once
#include <stddef.h>

// Begins the definition of a function that the loader knows as `symbol`.
#define REPLACE(symbol, result, name, ...) \
    [[gnu::visibility("default")]] result name(__VA_ARGS__) asm(symbol); \
    result name(__VA_ARGS__)

// A library that is loaded, with those that it needs. It stays loaded from now on.
struct Library {
    void* handle;

    static Library holding(const void* address);
    static Library exporting(const char* symbol);  // the first that does, however it was opened
    void* find(const char* symbol) const;  // null if it is not there, or is one of our own replacements
};

// The function that one of ours replaces. `caller` is an address in the code that called it.
void* original(const char* symbol, const void* caller);

size_t symbol_size(const void* symbol);

// A slot is found by the address that it holds, so no layout is assumed.
struct Table {
    void** slots = nullptr;
    size_t count = 0;

    constexpr Table() = default;
    explicit Table(void* symbol);  // a `_ZTV` symbol, or null
    void** slot_of(const void* function) const;  // null if there is none
    bool is_class_of(const void* object) const { return slots && *static_cast<void** const*>(object) == slots + 2; }

    bool make_writable() const;
    bool replace(const void* function, void* replacement) const;  // false if nothing was changed
};
