#!/usr/bin/env bash
# Usage: tests/execute_network/build.sh DIR
#
# Builds Arm's ExecuteNetwork 23.08, which no Debian package holds, from Debian's source. Each of these is a command:
#
#   DIR/execute-amd64/ExecuteNetwork   with CpuRef, and GpuAcc on PoCL, whose CPU device stands in for the GPU
#   DIR/execute-arm64/ExecuteNetwork   with CpuRef and CpuAcc, under qemu. It preloads $ARM_PRELOAD, if that is set
#
# Both look for libraries in $FIRST_LIBRARIES before their own. The tests look for DIR in $ARM_ROOTS. A build takes a few
# minutes, and is kept until a file here changes. It needs what tests/arm/build.sh needs, and dpkg-dev.
set -euo pipefail
here=$(dirname "$(realpath "$0")")
roots=$(realpath -m "$1")
mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
recipe=$(cat "$here/build.sh" "$here/pocl_as_gpu.c" | sha256sum)

unpack() {
    local architecture=$1 packages=libarmnntfliteparser-dev,libarmnn-cpuref-backend33,libfmt-dev,libhalf-dev,$2
    grep -qsxF "$packages" "$root/unpacked" && return
    rm -rf "$root"
    mkdir -p "$roots"
    mmdebstrap --quiet --variant=extract --architectures="$architecture" --include="$packages" \
        --extract-hook='cd "$1" && APT_CONFIG=$MMDEBSTRAP_APT_CONFIG apt-get -qq source armnn >/dev/null && mv armnn-*/ source' \
        --keyring=/usr/share/keyrings/debian-archive-keyring.gpg trixie "$root" \
        "deb $mirror trixie main" "deb-src $mirror trixie main"
    [ -e "$root/lib" ] || ln -s usr/lib "$root/lib"
    echo "$packages" >"$root/unpacked"
}

# The root's own C library has headers too, which the host's compiler cannot use. So it is shown only these.
choose_headers() {
    mkdir -p "$root"/headers/ghc
    for name in fmt half.hpp flatbuffers CL "$triplet"/{arm_compute,support,half}; do
        [ ! -e "$root/usr/include/$name" ] || ln -sfn "$root/usr/include/$name" "$root/headers/"
    done
    printf '#include <filesystem>\n#include <fstream>\nnamespace ghc { namespace filesystem = std::filesystem; }\n' \
        >"$root/headers/ghc/filesystem.hpp"
}

# Compiles standard input. Many files go in as one, since nearly all the time goes on the headers that they share.
compile() {
    "$triplet-g++" -O0 -w -fPIC -std=c++17 -DNDEBUG -DFMT_HEADER_ONLY -I"$root/headers" \
        -I"$root"/source/{include,profiling{,/common/include,/client/include},third-party{,/cxxopts,/half,/mapbox}} \
        -I"$root"/source/src/{armnn,armnnUtils,backends,profiling} -xc++ - -xnone "$@"
}

build_program() {
    local tests=$root/source/tests
    printf '#include "%s"\n' "$tests"/ExecuteNetwork/{ArmNNExecutor,FileComparisonExecutor,ExecuteNetwork*}.cpp \
        "$tests"/NetworkExecutionUtils/*.cpp |
        compile -DARMNN_TF_LITE_PARSER -I"$tests"{,/NetworkExecutionUtils} -o "$root/program" \
            "$libraries"/libarmnn{,TfLiteParser}.so -pthread -Wl,--allow-shlib-undefined
}

# Debian builds this backend only for Arm, where PoCL would take minutes to compile its kernels under qemu.
build_gpu_backend() {
    local backends=$root/source/src/backends file count=0
    local flags=(-c -DARMCOMPUTECL_ENABLED -DFLATBUFFERS_LOCALE_INDEPENDENT=0 -I"$backends/cl")
    for file in "$backends"/cl/workloads/*.cpp; do
        count=$((count + 1)) # several files define these two names
        printf '#define %s %s_%d\n' g_AclConvertPolicy policy $count CalcAclAxis axis $count
        printf '#include "%s"\n' "$file"
    done | compile "${flags[@]}" -o "$root/workloads.o"
    printf '#include "%s"\n' "$backends"/{aclCommon,cl}/*.cpp | grep -v RegistryInitializer |
        compile "${flags[@]}" -o "$root/backend.o"
    g++ -shared "$root"/{workloads,backend}.o "$libraries"/lib{armnn,arm_compute,flatbuffers}.so \
        -Wl,--allow-shlib-undefined -o "$libraries/armnn33/Arm_GpuAcc_backend.so"
    rm "$root"/{workloads,backend}.o
}

build_amd64() {
    unpack amd64 libarm-compute-dev,libflatbuffers-dev,pocl-opencl-icd,ocl-icd-opencl-dev
    choose_headers
    build_program
    build_gpu_backend
    mkdir -p "$root/gpu"
    gcc -O1 -shared -fPIC -I"$root/headers" "$here/pocl_as_gpu.c" -o "$root/gpu/libOpenCL.so" \
        -Wl,--no-as-needed,--allow-shlib-undefined "$libraries/libOpenCL.so.1"
    # PoCL links each kernel with a program of this name.
    printf '#!/bin/sh\nexec ld -L%s "$@"\n' "$(dirname "$(gcc -print-libgcc-file-name)")" >"$root/gpu/x86_64-pc-linux-gnu-ld"
    chmod +x "$root/gpu/x86_64-pc-linux-gnu-ld"
    cat >"$root/ExecuteNetwork" <<END
#!/bin/sh
export PATH="$root/gpu:\$PATH" OCL_ICD_VENDORS=libpocl.so.2 POCL_CACHE_DIR="$root/compiled-kernels"
export POCL_CPU_MAX_CU_COUNT=1 POCL_EXTRA_BUILD_FLAGS=-w POCL_WORK_GROUP_SPECIALIZATION=0
exec "$libraries/ld-linux-x86-64.so.2" --library-path "\${FIRST_LIBRARIES:+\$FIRST_LIBRARIES:}$root/gpu:$libraries" \\
    "$root/program" --dynamic-backends-path "$libraries/armnn33" "\$@"
END
}

build_arm64() {
    unpack arm64 libarmnn-cpuacc-backend33
    choose_headers
    build_program
    cat >"$root/ExecuteNetwork" <<END
#!/bin/sh
preload=\${ARM_PRELOAD:-\$LD_PRELOAD}
unset LD_PRELOAD
exec qemu-aarch64 -cpu cortex-a72 -L "$root" -E LD_PRELOAD="\$preload" -E LD_LIBRARY_PATH="\$FIRST_LIBRARIES" \\
    "$root/program" --dynamic-backends-path "$libraries/armnn33" "\$@"
END
}

for target in arm64:aarch64-linux-gnu amd64:x86_64-linux-gnu; do
    root=$roots/execute-${target%:*} triplet=${target#*:}
    libraries=$root/usr/lib/$triplet
    if ! grep -qsxF "$recipe" "$root/built"; then
        "build_${target%:*}"
        chmod +x "$root/ExecuteNetwork"
        echo "$recipe" >"$root/built"
    fi
done
