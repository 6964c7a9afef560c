// TFLite's logger, which both delegates call.
#include <tensorflow/lite/minimal_logging.h>

#include <cstdio>

using tflite::logging_internal::MinimalLogger;

tflite::LogSeverity MinimalLogger::GetMinimumLogSeverity() { return tflite::TFLITE_LOG_WARNING; }

void MinimalLogger::Log(tflite::LogSeverity, const char* format, ...) {
    va_list values;
    va_start(values, format);
    vfprintf(stderr, format, values);
    va_end(values);
    fputs("\n", stderr);
}
