"""ROS 2 with no ROS installed: its topics over plain Cyclone DDS."""

import os
import threading
import time
from functools import cache
from typing import Any, cast

from cyclonedds import builtin, core, idl, qos
from cyclonedds.domain import Domain, DomainParticipant
from cyclonedds.pub import DataWriter
from cyclonedds.sub import DataReader
from cyclonedds.topic import Topic
from cyclonedds.util import duration
from rosbags.interfaces import Nodetype

from retrail.drive.link import LinkError
from retrail.drive.links.bus import FLUSH_S, Bus, Delivery, Graph, Receiver
from retrail.recordings.ros_messages import ros2

# A raw picture is hundreds of datagrams, which overflow the usual buffer.
_BUFFER = '<Internal><SocketReceiveBufferSize max="16MB"/></Internal>'
# ROS matches types by name. Fast DDS (vendor 1.15) describes the same types differently from Cyclone.
_MATCH_BY_NAME = "<Compatibility><IgnoreTypeInformation>1.15</IgnoreTypeInformation></Compatibility>"
_LOOPBACK = (
    '<General><Interfaces><NetworkInterface address="127.0.0.1"/></Interfaces><AllowMulticast>false</AllowMulticast>'
    "</General><Discovery><ParticipantIndex>auto</ParticipantIndex><MaxAutoParticipantIndex>32"
    '</MaxAutoParticipantIndex><Peers><Peer address="127.0.0.1"/></Peers></Discovery>'
)
_ANY_SAMPLE = core.SampleState.Any | core.ViewState.Any | core.InstanceState.Any
_ALIVE = core.SampleState.Any | core.ViewState.Any | core.InstanceState.Alive


class CycloneBus(Bus):
    def __init__(self, domain: int) -> None:
        self.messages = ros2()
        self.description = f"DDS domain {domain}{' on this computer only' * _loopback_only()}, through Cyclone DDS"
        try:
            _configured_domain(domain)
            self._participant = DomainParticipant(domain)
        except core.DDSException as error:
            raise LinkError(f"Cannot join {self.description}: {error}. Is the network up?") from error
        self._directories = [
            builtin.BuiltinDataReader(self._participant, topic)
            for topic in (builtin.BuiltinTopicDcpsPublication, builtin.BuiltinTopicDcpsSubscription)
        ]
        self._alive = [core.ReadCondition(directory, _ALIVE) for directory in self._directories]
        self._writers: dict[str, Any] = {}
        self._readers: list[tuple[Any, Any, Receiver]] = []
        self._waitset = core.WaitSet(self._participant)
        self._closed = False
        self._thread = threading.Thread(target=self._deliver, daemon=True)
        self._thread.start()

    def graph(self) -> Graph:
        graph, own = Graph(), self._participant.guid
        for topics, directory, alive in zip((graph.written, graph.read), self._directories, self._alive, strict=True):
            for endpoint in directory.read(N=5000, condition=alive):
                if endpoint.participant_key != own and endpoint.topic_name.startswith("rt/"):
                    type_name = endpoint.type_name.replace("::dds_", "").replace("::", "/").removesuffix("_")
                    topics.setdefault(topic := endpoint.topic_name.removeprefix("rt"), set()).add(type_name)
                    if topics is graph.written and qos.Policy.Reliability.BestEffort in endpoint.qos.policies:
                        graph.best_effort.add(topic)
        return graph

    def subscribe(self, topic: str, type_name: str, receive: Receiver, delivery: Delivery) -> None:
        for reliable, latched in delivery.value:
            reader = DataReader(self._participant, self._topic(topic, type_name), _quality(reliable, latched))
            condition = core.ReadCondition(reader, _ANY_SAMPLE)
            self._readers.append((reader, condition, receive))
            self._waitset.attach(condition)

    def advertise(self, topic: str, type_name: str) -> None:
        self._writers[topic] = DataWriter(self._participant, self._topic(topic, type_name), _quality(True, False))

    def publish(self, topic: str, data: bytes) -> None:
        writer = self._writers[topic]
        writer.write(writer.data_type(data))

    def close(self) -> None:
        if not self._closed:
            time.sleep(FLUSH_S)
            self._closed = True
            self._thread.join()
            self._participant.__del__()  # the library's only way to leave at a known moment

    def _topic(self, topic: str, type_name: str) -> Any:
        return Topic(self._participant, f"rt{topic}", _dds_type(type_name))

    def _deliver(self) -> None:
        while not self._closed:
            if self._waitset.wait(duration(milliseconds=100)):
                for reader, _, receive in self._readers:
                    for sample in reader.take():
                        if sample.sample_info.valid_data:
                            receive(sample.serialised)


def _loopback_only() -> bool:
    discovery_range = os.environ.get("ROS_AUTOMATIC_DISCOVERY_RANGE")
    return os.environ.get("ROS_LOCALHOST_ONLY") == "1" or discovery_range in ("LOCALHOST", "OFF")


@cache
def _configured_domain(number: int) -> Domain:
    """Kept for the life of the process, as it can be made only once. The user's own settings come last and win."""
    ours = f"<CycloneDDS><Domain>{_BUFFER}{_MATCH_BY_NAME}{_LOOPBACK * _loopback_only()}</Domain></CycloneDDS>"
    return Domain(number, ",".join(filter(None, [ours, os.environ.get("CYCLONEDDS_URI")])))


def _quality(reliable: bool, latched: bool) -> qos.Qos:
    policy = qos.Policy
    return qos.Qos(
        policy.Reliability.Reliable(duration(milliseconds=10)) if reliable else policy.Reliability.BestEffort,
        policy.Durability.TransientLocal if latched else policy.Durability.Volatile,
        policy.History.KeepLast(1),
        policy.DataRepresentation(use_cdrv0_representation=True),
        policy.IgnoreLocal.Participant,
    )


@cache
def _dds_type(type_name: str) -> Any:
    """The DDS type of a ROS message. Its samples stay serialised, since rosbags decodes them far faster."""
    package, _, name = type_name.split("/")
    members = {member: _member_type(*kind) for member, kind in ros2().store.fielddefs[type_name][1]}
    kind: Any = idl.make_idl_struct(f"{name}_", f"{package}::msg::dds_::{name}_", members, dataclassify=False)
    kind.__init__ = lambda sample, serialised: setattr(sample, "serialised", serialised)
    kind.serialize = lambda sample, **_: sample.serialised
    kind.deserialize = kind.deserialize_key = kind
    return kind


def _member_type(node: Nodetype, detail: Any) -> Any:
    if node == Nodetype.NAME:
        return _dds_type(detail)
    if node == Nodetype.BASE:
        return {"string": str, "bool": bool}.get(detail[0]) or getattr(idl.types, detail[0])
    element, types = _member_type(*detail[0]), cast(Any, idl.types)
    return types.array[element, detail[1]] if node == Nodetype.ARRAY else types.sequence[element]
