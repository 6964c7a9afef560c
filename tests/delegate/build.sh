#!/usr/bin/env bash
# Usage: tests/delegate/build.sh DIR
#
# Builds Arm NN 23.08's TFLite delegates, which no Debian package holds, and installs TFLite from PyPI, in DIR/delegate:
#
#   classic.so, symbolic.so, opaque.so   the delegate; the same as Ubuntu would link it; and the opaque one
#   python-tflite, python-litert         commands: Python with tflite-runtime 2.14, or with LiteRT, that can load them
#
# Run tests/execute_network/build.sh first, for Arm NN and its source. A build takes two minutes, and is kept until a
# file that it uses changes. The machine's python3 must be 3.11.
set -euo pipefail
here=$(dirname "$(realpath "$0")")
root=$(realpath -m "$1")/delegate
armnn=$(realpath "$1")/execute-amd64
libraries=$armnn/usr/lib/x86_64-linux-gnu
recipe=$(cat "$here"/{build.sh,*.cpp,*.h} | sha256sum)
! grep -qsxF "$recipe" "$root/built" || exit 0
mkdir -p "$root"
cd "$root"

# No stable release of Debian has TFLite's headers.
fetch_headers() {
    local mirror state=$root/debian
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
    rm -rf "$state" headers
    mkdir -p "$state/lists/partial"
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror sid main" >"$state/sources.list"
    # With lists of its own, so that the machine's stay as they are.
    local apt=(apt-get -qq -o Dir::State="$state" -o Dir::Cache="$state" -o APT::Sandbox::User=root)
    apt+=(-o Dir::Etc::SourceList="$state/sources.list" -o Dir::Etc::SourceParts=-)
    (cd "$state" && "${apt[@]}" update && "${apt[@]}" download libtensorflow-lite-dev)
    dpkg-deb --extract debian/libtensorflow-lite-dev_*.deb debian/tflite
    mkdir headers
    mv debian/tflite/usr/include/tensorflow headers/
    rm -r debian
}

# In place of those that the package leaves out.
add_headers() {
    local lite=headers/tensorflow/lite
    mkdir -p headers/tensorflow/core/public "$lite"/{core/,}experimental/acceleration/configuration/c
    printf '#define TF_MAJOR_VERSION 2\n#define TF_MINOR_VERSION 14\n' |
        tee "$lite/version.h" >headers/tensorflow/core/public/version.h
    cp "$here/registry.h" "$lite/core/experimental/acceleration/configuration/c/stable_delegate.h"
    : >"$lite/experimental/acceleration/configuration/delegate_registry.h"
}

install_python() {
    python3 -m pip install --quiet --upgrade --target "site-$1" "${@:2}"
    cat >"python-$1" <<END
#!/bin/sh
# The machine's Python, on the newer C library that this Arm NN needs.
export PYTHONPATH="$root/site-$1" OPENBLAS_NUM_THREADS=1 ARMNN_BACKENDS="$libraries/armnn33"
exec "$libraries/ld-linux-x86-64.so.2" --library-path "$libraries" "$python" "\$@"
END
    chmod +x "python-$1"
}

# The delegate's files go in as one, since nearly all the time goes on the headers that they share.
compile() {
    local kind=$1 source=$armnn/source
    printf '#include "%s"\n' "$source"/delegate/{"$kind",common}/src/*.cpp "$here/$kind.cpp" |
        g++ -c -O0 -w -fPIC -std=c++17 -DNDEBUG -DFMT_HEADER_ONLY -DFLATBUFFERS_LOCALE_INDEPENDENT=0 "${@:2}" \
            -Iheaders -I"$armnn/headers" -I"$source"/{include,profiling,src/armnnUtils} \
            -I"$source"/delegate/{"$kind",common}/{include,src} -xc++ - -o "$kind.o"
}

link() { g++ -shared "${@:2}" logging.o "$libraries/libarmnn.so" -Wl,--no-undefined,--allow-shlib-undefined -o "$1.so"; }

python=$(python3 -c 'import os, sys; print(os.path.realpath(sys.executable))')
[ -d headers/tensorflow ] || fetch_headers
add_headers
[ -e python-tflite ] || install_python tflite tflite-runtime==2.14.0 'numpy<2'
[ -e python-litert ] || install_python litert ai-edge-litert==2.5.1
g++ -c -fPIC -Iheaders "$here/logging.cpp"

compile classic
link classic classic.o
link symbolic classic.o -Wl,-Bsymbolic-functions

# Only LiteRT exports the functions that the opaque delegate calls, and it has renamed some.
renamed=(-DTfLiteRegistrationExternal{Create=TfLiteOperatorCreate,GetBuiltInCode=TfLiteOperatorGetBuiltInCode})
for name in GetCustomName SetFree SetInit SetInvoke SetPrepare; do
    renamed+=("-DTfLiteRegistrationExternal$name=TfLiteOperator$name")
done
litert=$root/site-litert/ai_edge_litert
compile opaque "${renamed[@]}"
link opaque opaque.o "$litert/libLiteRt.so" -Wl,-rpath,"$litert"
rm ./*.o
echo "$recipe" >built
