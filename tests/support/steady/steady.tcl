# Sends evenly spaced packets through ./path_loss.tcl, and prints the number of each that does not arrive.
lassign $argv packets rate seed attach
$defaultRNG seed $seed
remove-all-packet-headers
add-packet-header IP RTP Flags
set ns [new Simulator]
source path_loss.tcl

set sender [$ns node]
set receiver [$ns node]
$ns duplex-link $sender $receiver 1Gb 1ms DropTail
set udp [new Agent/UDP]
set monitor [new Agent/LossMonitor]
$ns attach-agent $sender $udp
$ns attach-agent $receiver $monitor
$ns connect $udp $monitor
set source [$udp attach-app Traffic/CBR]
$source set interval_ [expr {1.0 / $rate}]
$source set maxpkts_ $packets

if {$attach eq "link"} { [new PathLoss] attach-link $sender $receiver } else { [new PathLoss] attach-flow $udp }

set reported 0
Agent/LossMonitor instproc log-loss {} {
    $self instvar expected_ nlost_
    for {set packet $expected_} {$::reported < $nlost_} {incr packet; incr ::reported} { puts $packet }
}

$ns at 0 "$source start"
$ns at [expr {1.0 * $packets / $rate + 1}] "exit 0"
$ns run
