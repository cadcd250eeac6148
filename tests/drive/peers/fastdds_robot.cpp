// A ROS 2 robot on Fast DDS, ROS 2's default middleware, with its messages written out field by field.
// It obeys and answers as rigs.py describes, on loopback only. Arguments: the domain, and the namespace.
#include <fastcdr/Cdr.h>
#include <fastdds/rtps/transport/UDPv4TransportDescriptor.h>

#include <atomic>
#include <cmath>
#include <fastdds/dds/domain/DomainParticipant.hpp>
#include <fastdds/dds/domain/DomainParticipantFactory.hpp>
#include <fastdds/dds/publisher/DataWriter.hpp>
#include <fastdds/dds/publisher/Publisher.hpp>
#include <fastdds/dds/subscriber/DataReader.hpp>
#include <fastdds/dds/subscriber/Subscriber.hpp>
#include <iostream>
#include <thread>

using namespace eprosima::fastdds::dds;
using namespace eprosima::fastrtps::rtps;
using eprosima::fastcdr::Cdr;
using Fields = std::function<void(Cdr&)>;
using Text = std::string;

// A sample is the function that writes or reads its fields.
struct Type : TopicDataType {
    Type(const Text& name) { setName(name.c_str()), m_typeSize = 4096, m_isGetKeyDefined = false; }
    bool serialize(void* fields, SerializedPayload_t* payload) override {
        eprosima::fastcdr::FastBuffer buffer((char*)payload->data, payload->max_size);
        Cdr cdr(buffer, Cdr::DEFAULT_ENDIAN, Cdr::DDS_CDR);
        (*(Fields*)fields)(cdr.serialize_encapsulation());
        payload->length = cdr.getSerializedDataLength();
        return true;
    }
    bool deserialize(SerializedPayload_t* payload, void* fields) override {
        eprosima::fastcdr::FastBuffer buffer((char*)payload->data, payload->length);
        Cdr cdr(buffer, Cdr::DEFAULT_ENDIAN, Cdr::DDS_CDR);
        (*(Fields*)fields)(cdr.read_encapsulation());
        return true;
    }
    std::function<uint32_t()> getSerializedSizeProvider(void*) override { return [] { return 4096; }; }
    void* createData() override { return new Fields; }
    void deleteData(void* fields) override { delete (Fields*)fields; }
    bool getKey(void*, InstanceHandle_t*, bool) override { return false; }
};

int main(int, char** arguments) {
    DomainParticipantQos loopback;
    auto udp = std::make_shared<eprosima::fastdds::rtps::UDPv4TransportDescriptor>();
    udp->interfaceWhiteList = {"127.0.0.1"}, udp->maxInitialPeersRange = 32;
    loopback.transport().use_builtin_transports = false, loopback.transport().user_transports = {udp};
    Locator_t here;
    IPLocator::setIPv4(here, "127.0.0.1");
    loopback.wire_protocol().builtin.initialPeersList.push_back(here);
    loopback.wire_protocol().builtin.metatrafficUnicastLocatorList.push_back(here);  // turns multicast off
    auto* node = DomainParticipantFactory::get_instance()->create_participant(std::stoi(arguments[1]), loopback);

    auto topic = [&](Text name, Text package, Text type) {
        type = package + "::msg::dds_::" + type + "_";
        TypeSupport(new Type(type)).register_type(node);
        return node->create_topic("rt/" + Text(arguments[2]) + "/" + name, type, TOPIC_QOS_DEFAULT);
    };
    auto writer = [&](Topic* topic, bool latched = false) {
        DataWriterQos qos;
        qos.reliability().kind = latched ? RELIABLE_RELIABILITY_QOS : BEST_EFFORT_RELIABILITY_QOS;
        qos.durability().kind = latched ? TRANSIENT_LOCAL_DURABILITY_QOS : VOLATILE_DURABILITY_QOS;
        auto* made = node->create_publisher(PUBLISHER_QOS_DEFAULT)->create_datawriter(topic, qos);
        return [made](Fields fields) { made->write(&fields); };
    };
    auto reader = [&](Topic* topic) {
        DataReaderQos qos;
        qos.reliability().kind = RELIABLE_RELIABILITY_QOS, qos.history().depth = 10;
        auto* made = node->create_subscriber(SUBSCRIBER_QOS_DEFAULT)->create_datareader(topic, qos);
        return [made](Fields fields) {
            for (SampleInfo info; made->take_next_sample(&fields, &info) == ReturnCode_t::RETCODE_OK;) continue;
        };
    };
    auto image = writer(topic("camera/image_raw", "sensor_msgs", "Image"));
    auto lens = writer(topic("camera/camera_info", "sensor_msgs", "CameraInfo"));
    auto odometry = writer(topic("odom", "nav_msgs", "Odometry"));
    auto scan = writer(topic("scan", "sensor_msgs", "LaserScan"));
    auto stop = writer(topic("stop", "std_msgs", "Bool"), true);
    auto commands = reader(topic("cmd_vel", "geometry_msgs", "TwistStamped"));
    auto statuses = reader(topic("retrail/status", "std_msgs", "String"));

    std::atomic<float> camera{1}, range{5};
    std::thread([&] {
        Text name;
        for (float value; std::cin >> name >> value;) {
            if (name == "stop") stop([&](Cdr& cdr) { cdr << bool(value); });
            else (name == "camera" ? camera : range) = value;
        }
        std::_Exit(0);
    }).detach();

    const uint32_t width = 35, height = 24, step = 112;
    for (;; std::this_thread::sleep_for(std::chrono::milliseconds(50))) {
        timespec now;
        clock_gettime(CLOCK_REALTIME, &now);
        auto header = [&](Cdr& cdr) -> Cdr& { return cdr << int32_t(now.tv_sec) << uint32_t(now.tv_nsec) << Text(); };
        odometry([&](Cdr& cdr) {
            header(cdr) << Text("base_link") << std::array<double, 7>{1, 2, 0, 0, 0, sin(0.25), cos(0.25)}
                        << std::array<double, 36 + 6 + 36>{};
        });
        scan([&](Cdr& cdr) {
            header(cdr) << std::array<float, 7>{-M_PI, M_PI / 2, M_PI / 2, 0, 0, 0.1, 9}
                        << std::vector<float>{5, 5, range, 5} << std::vector<float>();
        });
        lens([&](Cdr& cdr) {
            header(cdr) << height << width << Text("plumb_bob") << std::vector<double>(5)
                        << std::array<double, 9 + 9 + 12>{17.5, 0, 17, 0, 17.5, 11.5, 0, 0, 1}
                        << std::array<uint32_t, 6>{} << false;
        });
        std::vector<uint8_t> pixels(step * height);
        for (uint32_t y = 0; y < height; y++)
            for (uint32_t x = 0; x < width; x++) {
                pixels[y * step + 3 * x + (x < 17 && y < 12 ? 2 : 0)] = 255;
                pixels[y * step + 3 * x + 1] = now.tv_nsec / 10000000;
            }
        if (camera) image([&](Cdr& cdr) { header(cdr) << height << width << Text("bgr8") << false << step << pixels; });
        commands([&](Cdr& cdr) {
            int32_t seconds;
            uint32_t nanoseconds;
            Text frame;
            std::array<double, 6> twist;
            cdr >> seconds >> nanoseconds >> frame >> twist;
            // diff_drive_controller ignores a command whose stamp is old.
            if (now.tv_sec - seconds + (now.tv_nsec - long(nanoseconds)) * 1e-9 < 0.5)
                std::cout << "{\"command\": [" << twist[0] << "," << twist[1] << "," << twist[2] << "," << twist[5]
                          << "]}" << std::endl;
        });
        statuses([](Cdr& cdr) {
            Text status;
            cdr >> status;
            std::cout << status << std::endl;
        });
    }
}
