"""What to tell the user about a stream, or about having nothing to show."""

from collections.abc import Sequence

import numpy as np

from gatord_py.model import Loss, Stream
from gatord_py.model.ending import Unfinished
from gatord_py.model.loss import LossKind
from gatord_py.naming.layer_names import TFLITE, LayerName, read_layers, read_name
from gatord_py.text import plural
from gatord_py.units import format_duration

SWITCH_ON = """\
Switch profiling on in the application, before it creates its runtime:
  C++              options.m_ProfilingOptions.m_EnableProfiling = true;
                   options.m_ProfilingOptions.m_TimelineEnabled = true;
  pyarmnn          the same two fields of CreationOptions().m_ProfilingOptions
  ExecuteNetwork   -a --timeline-profiling
  TFLite delegate  enable-external-profiling=true and timeline-profiling=true"""

_PRELOAD = "with `gatord-py run`, or with LD_PRELOAD=$(gatord-py preload)"
START_WITH_LIBRARY = f"Start the application {_PRELOAD}, which needs no change to it."
_USE_THE_LIBRARY = (
    f"Arm NN drops packets when its socket or its buffers are full. To prevent that, start the application {_PRELOAD}."
)
# The first kind here that a stream shows decides the advice.
_ADVICE: dict[LossKind, str] = {
    "short_recording": "Record again, with room for the whole capture and, for a board, a steady link.",
    "announced_drop": (
        "The library never holds the application up, so it drops data when the server stops reading or falls behind. "
        "Check that the server was running, had a share of the CPU and could write to its disk, "
        "and that a link to a board is fast enough."
    ),
    "library_limit": "Everything else was recorded.",
    "sequence_gap": "The client, or whatever carried its packets here, dropped them.",
}


def loss_statement(loss: Loss, stream: Stream) -> str | None:
    """Whether data was lost, how that is known, what it does to the figures, and what to do about it."""
    if not loss.detected:
        return None
    if loss.kinds == ["cut_off"] and stream.unfinished:
        return f"{_unfinished(stream)} It is left out of the figures."
    if loss.kinds == ["cut_off"]:
        return (
            f"Data loss is suspected: {loss.evidence[0]}, which is left out. "
            "That is normal if the application or the recording was stopped."
        )
    verdict = f"Data loss is {'certain' if loss.certain else 'suspected'}: {'; '.join(loss.evidence)}."
    return " ".join(filter(None, [verdict, _extent(loss, stream), _advice(loss, stream)]))


def running_layer(stream: Stream, inference: Unfinished) -> LayerName | None:
    if inference.node:
        return read_name(inference.node, TFLITE)
    layers = next((each.layers for each in stream.networks if each.number == inference.network), [])
    return read_layers(layers)[inference.layer] if 0 <= inference.layer < len(layers) else None


def _unfinished(stream: Stream) -> str:
    """The library passes on a part of an inference only if its process has ended, or it has stood still."""
    inference = stream.unfinished[0]
    place = f"in layer {layer.readable}" if (layer := running_layer(stream, inference)) else ""
    if stream.process_ended:
        return f"The process ended inside an inference{place and ', '}{place}."
    stood = "a second or more"
    if stream.info.ended and stream.clock.known:
        stood = format_duration(stream.info.ended * 1e9 - stream.clock.to_unix(np.array([inference.latest]))[0])
    return f"When recording ended, an inference had been {place or 'between two layers'} for {stood}."


def _extent(loss: Loss, stream: Stream) -> str:
    complete = plural(stream.inference_count, "inference")
    covered = f"The figures cover only the {complete} that arrived whole."
    if loss.missing_inferences and stream.metadata and stream.metadata.from_ring:
        return covered  # the evidence has their exact number
    if loss.missing_inferences:
        return f"{covered} About {loss.missing_inferences:,} more did not arrive at all."
    if loss.incomplete_inferences:
        return covered
    return f"{covered} The stream does not show how many more there were."


def _advice(loss: Loss, stream: Stream) -> str | None:
    for kind, advice in _ADVICE.items():
        if kind in loss.kinds:
            return advice
    if _preloaded(stream):
        return "The preloaded library dropped nothing, so the likely cause is an inference that failed or was stopped."
    return _USE_THE_LIBRARY if _is_armnn(stream) else None


def _preloaded(stream: Stream) -> bool:
    return bool(stream.metadata and stream.metadata.preloaded)


def _is_armnn(stream: Stream) -> bool:
    return bool(stream.metadata and stream.metadata.software.startswith("Armnn"))


def notes(stream: Stream, loss: Loss) -> list[str]:
    found = []
    if stream.partly_described:
        found.append(_unattributed_note(stream, loss))
    if loss.waited_ns:
        found.append(_waiting_note(loss))
    if any(network.asynchronous for network in stream.networks):
        found.append("Workloads ran asynchronously, so each inference is timed to the end of its last workload.")
    if stream.closed and stream.untimed_inferences and not loss.detected:
        found.append(
            f"Arm NN counted {plural(stream.untimed_inferences, 'inference')} that the timeline does not show."
        )
    if stream.stray_executions:
        found.append(f"The figures leave out {plural(stream.stray_executions, 'execution')} outside any inference.")
    if stream.retired_networks:
        found.append(f"To bound memory, the figures leave out {plural(stream.retired_networks, 'older network')}.")
    if stream.unknown_packets:
        kinds = "; ".join(f"family {family}, id {packet_id}" for family, packet_id in list(stream.unknown_packets)[:5])
        found.append(f"Skipped {plural(stream.unknown_packets.total(), 'packet')} of unknown type ({kinds}).")
    return found


def _unattributed_note(stream: Stream, loss: Loss) -> str:
    cause = "part of its description did not arrive" if loss.detected else "Arm NN described only part of it"
    cure = "Leave the timeline on from the start."
    if not (_preloaded(stream) or loss.detected):  # the statement of loss has advised the library already
        cure = f"To have it on from the start, set m_TimelineEnabled = true, or start the application {_PRELOAD}."
    return (
        f"The timeline was switched on after a network was loaded, and {cause}. "
        f"Time that belongs to no known layer is shown as unattributed. {cure}"
    )


def _waiting_note(loss: Loss) -> str:
    waited = f"The application was held for {format_duration(loss.waited_ns)} in all, while the server caught up."
    if not loss.waited_in_inferences_ns:
        return f"{waited} That fell between inferences, so it lowers their rate and changes no other figure."
    return (
        f"{waited} Of that, {format_duration(loss.waited_in_inferences_ns)} fell inside inferences. "
        "It counts in their latency as time between layers, and in no layer's time."
    )


def why_no_inferences(streams: Sequence[Stream]) -> str:
    clients = [stream for stream in streams if stream.metadata and not stream.annotations]
    if not clients and any(stream.annotations for stream in streams):
        return "The application connected with its annotation library, but no span ended while it was recorded."
    what_to_do = f"{START_WITH_LIBRARY} Or else:\n{SWITCH_ON}"
    if not clients:
        return f"Nobody connected: no Arm NN runtime had profiling on.\n{what_to_do}"
    if stuck := next((stream for stream in clients if stream.unfinished), None):
        return f"A client connected, but no inference ended. {_unfinished(stuck)}"
    if lossy := next((stream for stream in clients if stream.loss.detected), None):
        return f"A client connected, but no inference arrived whole: {'; '.join(lossy.loss.evidence)}."
    if counted := sum(stream.untimed_inferences for stream in clients):
        happened = f"Arm NN ran {plural(counted, 'inference')} with its timeline off."
        if any(map(_preloaded, clients)):
            return f"{happened} Record again without --no-timeline."
        return f"{happened}\n{what_to_do}"
    if networks := sum(len(stream.networks) for stream in clients):
        return f"The application loaded {plural(networks, 'network')}, but no inference ran while it was recorded."
    if any(stream.messages.event_classes for stream in clients):  # they are sent when the timeline comes on
        return "The application connected with its timeline on, but it loaded no network and no inference ran."
    happened = "The application connected, but its timeline was never switched on, so no inference was recorded."
    return happened if any(map(_preloaded, clients)) else f"{happened}\n{what_to_do}"
