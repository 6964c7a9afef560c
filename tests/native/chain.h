// What the test programs share: a small network, and a count of inferences that survives however the program ends.
#pragma once
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <armnn/ArmNN.hpp>
#include <atomic>
#include <string>

// It is the file `count`, which forked children share.
inline std::atomic<long>& finished_inferences() {
    static auto* count = [] {
        int file = open("count", O_RDWR | O_CREAT | O_TRUNC, 0600);
        if (ftruncate(file, sizeof(long)) != 0) abort();
        void* memory = mmap(nullptr, sizeof(long), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
        close(file);
        return static_cast<std::atomic<long>*>(memory);
    }();
    return *count;
}

inline armnn::IRuntimePtr new_runtime() { return armnn::IRuntime::Create(armnn::IRuntime::CreationOptions()); }

// Each layer adds one.
struct Chain {
    armnn::IRuntime& runtime;
    armnn::NetworkId id;
    armnn::TensorInfo tensor{{1, 16}, armnn::DataType::Float32};

    Chain(armnn::IRuntime& host, int layers = 8, bool debug = false, const std::string& name = "step") : runtime(host) {
        auto network = armnn::INetwork::Create();
        armnn::IConnectableLayer* last = network->AddInputLayer(0, "in");
        armnn::ActivationDescriptor add_one;
        add_one.m_Function = armnn::ActivationFunction::Linear;
        add_one.m_A = add_one.m_B = 1;
        for (int index = 0; index <= layers; ++index) {
            auto* next = index < layers ? network->AddActivationLayer(add_one, (name + std::to_string(index)).c_str())
                                        : network->AddOutputLayer(0, "out");
            last->GetOutputSlot(0).SetTensorInfo(tensor);
            last->GetOutputSlot(0).Connect(next->GetInputSlot(0));
            last = next;
        }
        armnn::OptimizerOptions options(false, debug);
        auto optimised = armnn::Optimize(*network, {"CpuRef"}, runtime.GetDeviceSpec(), options);
        if (runtime.LoadNetwork(id, std::move(optimised)) != armnn::Status::Success) abort();
    }

    float run(long times = 1) {
        float in[16] = {}, out[16] = {};
        for (; times > 0; --times) {
            runtime.EnqueueWorkload(id, {{0, armnn::ConstTensor(tensor, in)}}, {{0, armnn::Tensor(tensor, out)}});
            ++finished_inferences();
        }
        return out[0];
    }

    void unload() { runtime.UnloadNetwork(id); }
};
