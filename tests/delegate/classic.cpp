// What the classic delegate takes from TFLite, whose Python packages do not export it.
#include <cstdlib>

TfLiteIntArray* TfLiteIntArrayCreate(int size) {
    auto array = static_cast<TfLiteIntArray*>(calloc(1 + size, sizeof(int)));
    array->size = size;
    return array;
}

void TfLiteIntArrayFree(TfLiteIntArray* array) { free(array); }
