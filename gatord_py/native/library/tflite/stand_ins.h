// A stand-in of its own for each function of TFLite's that is replaced.
//
// TFLite copies a node's functions to other nodes and subgraphs. A stand-in always knows its original, so the program's
// work never depends on what we remember of a node.
#pragma once

namespace {

// `through(original, arguments...)` is called in place of each original.
template <auto through, int COUNT, class Result, class... Arguments> class StandIns {
public:
    using Function = Result (*)(Arguments...);

    // False, with nothing changed, if every stand-in is taken.
    static bool replace(Function& function) {
        static constexpr Table table;
        for (int place = 0; place < COUNT; ++place) {
            if (function == table.functions[place]) return true;
            Function held = nullptr;
            if (__atomic_compare_exchange_n(&originals[place], &held, function, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE)
                || held == function) {
                function = table.functions[place];
                return true;
            }
        }
        return false;
    }

private:
    static inline Function originals[COUNT];

    template <int PLACE> static Result stand_in(Arguments... arguments) {
        return through(__atomic_load_n(&originals[PLACE], __ATOMIC_ACQUIRE), arguments...);
    }

    struct Table {
        Function functions[COUNT] = {};
        constexpr Table() { fill<0, COUNT>(); }
        template <int FIRST, int SIZE> constexpr void fill() {
            if constexpr (SIZE == 1) functions[FIRST] = stand_in<FIRST>;
            else fill<FIRST, SIZE / 2>(), fill<FIRST + SIZE / 2, SIZE - SIZE / 2>();
        }
    };
};

}  // namespace
