// Sends evenly spaced UDP packets through one of MAKERS, and prints the number of each that does not arrive.
// The flows take turns.

#include "ns3/command-line.h"
#include "ns3/inet-socket-address.h"
#include "ns3/internet-stack-helper.h"
#include "ns3/ipv4-address-helper.h"
#include "ns3/point-to-point-helper.h"
#include "ns3/pointer.h"
#include "ns3/socket.h"
#include "ns3/string.h"
#include "ns3/udp-socket-factory.h"

#include <cstdio>

using namespace ns3;

uint32_t model = 0, packets = 0, rate = 0, flows = 1, expected = 0;
std::vector<Ptr<Socket>> senders;

void Send(uint32_t number)
{
    senders[number % flows]->Send(reinterpret_cast<uint8_t*>(&number), sizeof number, 0);
    if (number + 1 < packets)
    {
        Simulator::Schedule(Seconds(1.0 / rate), Send, number + 1);
    }
}

void Receive(Ptr<Socket> socket)
{
    uint32_t number;
    socket->Recv(reinterpret_cast<uint8_t*>(&number), sizeof number, 0);
    for (; expected < number; ++expected)
    {
        std::printf("%u\n", expected);
    }
    ++expected;
}

int main(int argc, char* argv[])
{
    CommandLine options;
    options.AddValue("model", "", model);
    options.AddValue("packets", "", packets);
    options.AddValue("rate", "", rate);
    options.AddValue("flows", "", flows);
    options.Parse(argc, argv);

    NodeContainer nodes(2);
    PointToPointHelper link;
    link.SetDeviceAttribute("DataRate", StringValue("1Gbps"));
    link.DisableFlowControl();
    NetDeviceContainer devices = link.Install(nodes);
    InternetStackHelper().Install(nodes);
    const InetSocketAddress address(Ipv4AddressHelper("10.0.0.0", "255.255.255.0").Assign(devices).GetAddress(1), 9);

    Ptr<lossprint::PathLossErrorModel> (*makers[])() = {MAKERS};
    devices.Get(1)->SetAttribute("ReceiveErrorModel", PointerValue(makers[model]()));

    Ptr<Socket> receiver = Socket::CreateSocket(nodes.Get(1), UdpSocketFactory::GetTypeId());
    receiver->Bind(address);
    receiver->SetRecvCallback(MakeCallback(Receive));
    while (senders.size() < flows)
    {
        senders.push_back(Socket::CreateSocket(nodes.Get(0), UdpSocketFactory::GetTypeId()));
        senders.back()->Connect(address);
    }
    Simulator::Schedule(Seconds(1), Send, 0);
    Simulator::Run();
    Simulator::Destroy();
}
