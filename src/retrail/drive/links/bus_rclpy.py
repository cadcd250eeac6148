"""ROS 2 through the robot's own rclpy, and so with its middleware and discovery settings."""

import os
import threading
import time
from importlib import import_module
from typing import Any

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.signals import SignalHandlerOptions

from retrail.drive.links.bus import FLUSH_S, Bus, Delivery, Graph, Receiver
from retrail.recordings.ros_messages import ros2


class RclpyBus(Bus):
    def __init__(self, domain: int, name: str) -> None:
        self.messages = ros2()
        self.description = f"DDS domain {domain}, through rclpy"
        self._context = rclpy.Context()
        # rclpy's own signal handlers would shut the node down before the last zero is sent.
        rclpy.init(args=[], context=self._context, domain_id=domain, signal_handler_options=SignalHandlerOptions.NO)
        self._node = rclpy.create_node(f"{name}_{os.getpid()}", context=self._context, start_parameter_services=False)
        self._executor = SingleThreadedExecutor(context=self._context)
        self._executor.add_node(self._node)
        self._publishers: dict[str, Any] = {}
        self._closed = False
        self._thread = threading.Thread(target=self._deliver, daemon=True)
        self._thread.start()

    def graph(self) -> Graph:
        graph, node = Graph(), self._node
        for topic, _ in node.get_topic_names_and_types():
            writers, readers = node.get_publishers_info_by_topic(topic), node.get_subscriptions_info_by_topic(topic)
            for topics, endpoints in ((graph.written, writers), (graph.read, readers)):
                if found := {endpoint.topic_type for endpoint in endpoints if endpoint.node_name != node.get_name()}:
                    topics[topic] = found
            if any(writer.qos_profile.reliability != ReliabilityPolicy.RELIABLE for writer in writers):
                graph.best_effort.add(topic)
        return graph

    def subscribe(self, topic: str, type_name: str, receive: Receiver, delivery: Delivery) -> None:
        for reliable, latched in delivery.value:
            quality = QoSProfile(
                depth=1,
                reliability=ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT,
                durability=DurabilityPolicy.TRANSIENT_LOCAL if latched else DurabilityPolicy.VOLATILE,
            )
            self._node.create_subscription(_message_class(type_name), topic, receive, quality, raw=True)

    def advertise(self, topic: str, type_name: str) -> None:
        self._publishers[topic] = self._node.create_publisher(_message_class(type_name), topic, 1)

    def publish(self, topic: str, data: bytes) -> None:
        self._publishers[topic].publish(data)

    def close(self) -> None:
        if not self._closed:
            time.sleep(FLUSH_S)
            self._closed = True
            self._thread.join()
            self._executor.shutdown()
            self._node.destroy_node()
            self._context.shutdown()

    def _deliver(self) -> None:
        while not self._closed:
            self._executor.spin_once(timeout_sec=0.1)


def _message_class(type_name: str) -> Any:
    package, _, name = type_name.split("/")
    return getattr(import_module(f"{package}.msg"), name)
