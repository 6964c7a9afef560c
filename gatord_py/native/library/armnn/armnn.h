// A libarmnn.so, of any release from 20.08. Its profiling classes moved from armnn::profiling to arm::pipe in 22.05.
#pragma once
#include "../symbols.h"

class Armnn {
public:
    explicit Armnn(const void* address_inside);

    bool is_old() const { return old; }  // up to 22.02
    void* find(const char* symbol) const { return library.find(symbol); }

    // A name of the profiling classes, which is mangled as `prefix`, their namespace, and `rest`.
    void* find(const char* prefix, const char* rest) const;

    template <class Function> bool find(Function& function, const char* prefix, const char* rest) const {
        function = reinterpret_cast<Function>(find(prefix, rest));
        return function;
    }

    // As its own metadata would give it: "Armnn 22.0".
    void describe_release(char* text, size_t size) const;

private:
    const void* address;
    Library library;
    bool old;
};
