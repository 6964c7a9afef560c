// An Arm NN application that goes wrong when it is told to. Its arguments are steps, with times in seconds:
//
//   work=S    infer ten times a second      pause=S   infer nothing
//   freeze=S  stand still inside `squash`   crash     a segmentation fault inside `squash`
//   kill      SIGKILL between inferences    exit=N    end with that status
//
// It prints each step with the Unix time in ns at which it began. Build it with -rdynamic: CpuRef's TanH calls `tanhf`.
#include <armnn/ArmNN.hpp>

#include <sys/prctl.h>

#include <chrono>
#include <csignal>
#include <iostream>
#include <thread>
#include <utility>

using namespace std::chrono;

double freeze_for = 0;
bool crash_now = false;

void rest(double seconds) { std::this_thread::sleep_for(duration<double>(seconds)); }

extern "C" float tanhf(float value) noexcept {
    if (crash_now) raise(SIGSEGV);
    rest(std::exchange(freeze_for, 0));
    return value;
}

int main(int argc, char** argv) {
    auto runtime = armnn::IRuntime::Create(armnn::IRuntime::CreationOptions());
    const armnn::TensorInfo tensor({1, 4}, armnn::DataType::Float32);
    auto network = armnn::INetwork::Create();
    armnn::ActivationDescriptor relu, squash;
    relu.m_Function = armnn::ActivationFunction::ReLu;
    squash.m_Function = armnn::ActivationFunction::TanH;
    armnn::IConnectableLayer* layers[] = {
        network->AddInputLayer(0, "input"), network->AddActivationLayer(relu, "before"),
        network->AddActivationLayer(squash, "squash"), network->AddActivationLayer(relu, "after"),
        network->AddOutputLayer(0, "output"),
    };
    for (int index = 0; index < 4; ++index) {
        layers[index]->GetOutputSlot(0).SetTensorInfo(tensor);
        layers[index]->GetOutputSlot(0).Connect(layers[index + 1]->GetInputSlot(0));
    }
    armnn::NetworkId id;
    runtime->LoadNetwork(id, armnn::Optimize(*network, {armnn::Compute::CpuRef}, runtime->GetDeviceSpec()));
    float in[4] = {}, out[4];
    auto infer = [&] {
        runtime->EnqueueWorkload(id, {{0, armnn::ConstTensor(tensor, in)}}, {{0, armnn::Tensor(tensor, out)}});
    };

    for (std::string argument : std::vector<std::string>(argv + 1, argv + argc)) {
        const auto equals = argument.find('=');
        const std::string step = argument.substr(0, equals);
        const double amount = equals == std::string::npos ? 0 : std::stod(argument.substr(equals + 1));
        std::cout << step << " " << nanoseconds(system_clock::now().time_since_epoch()).count() << std::endl;
        if (step == "work") {
            for (auto end = steady_clock::now() + duration<double>(amount); steady_clock::now() < end; infer()) rest(0.1);
        } else if (step == "pause") {
            rest(amount);
        } else if (step == "freeze" || step == "crash") {
            freeze_for = amount;
            crash_now = step == "crash";
            if (crash_now) prctl(PR_SET_DUMPABLE, 0);
            infer();
        } else if (step == "kill") {
            raise(SIGKILL);
        } else {
            return int(amount);
        }
    }
}
