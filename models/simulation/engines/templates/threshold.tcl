# The threshold dropper of Altman, Barman, Tuffin and Vojnovic. The first packet to find the queue at its threshold
# is a congestion event. One flow then loses one packet, and nothing else is dropped for the hold time.
#
# The queue's limit is the threshold, so ns-2 hands that packet to this object, which lifts the limit. Unless the
# policy is to drop the arriving packet, it puts the packet back and arms an error model on the flow that it picks.
Class ThresholdDropper -superclass Trace/Drop

ThresholdDropper instproc attach-to {link threshold hold_s policy senders weights} {
    $self instvar ns_ queue_ link_ threshold_ hold_s_ policy_ senders_ weights_ rng_ traps_ beaten_
    lassign [list $link [$link queue] $threshold $hold_s $policy $senders $weights] \
        link_ queue_ threshold_ hold_s_ policy_ senders_ weights_
    set ns_ [Simulator instance]
    set rng_ [new RNG]
    set beaten_ 0
    set traps_ [lmap tcp $senders {[new OneLoss] attach-flow $tcp}]
    $queue_ drop-target $self
    $self set callback_ 1
    $self target [expr {$policy eq "arriving" ? [$ns_ set nullAgent_] : $queue_}]
    $self resume
}

ThresholdDropper instproc resume {} {
    $self instvar queue_ threshold_
    $queue_ set limit_ [expr {$threshold_ + 1}]
}

# Called by ns-2 with the packet's trace line.
ThresholdDropper instproc handle {line} {
    $self instvar ns_ queue_ link_ hold_s_ policy_ traps_
    $queue_ set limit_ 1000000
    $ns_ at [expr {[$ns_ now] + $hold_s_}] "$self resume"
    if {$policy_ eq "arriving"} {
        set flow [lindex $line 7]
    } else {
        set flow [$self pick]
        [lindex $traps_ $flow] arm
    }
    set monitor [$link_ set qMonitor_]
    $monitor set pdrops_ [expr {[$monitor set pdrops_] + 1}]
    puts "loss [$ns_ now] $flow"
}

ThresholdDropper instproc pick {} {
    $self instvar policy_ senders_ weights_ beaten_
    set windows [lmap tcp $senders_ {$tcp set cwnd_}]
    set largest [lsearch -real $windows [tcl::mathfunc::max {*}$windows]]
    switch $policy_ {
        rate-independent { return [$self in-proportion $weights_] }
        rate-proportional { return [$self in-proportion $windows] }
        largest-rate { return $largest }
        beatdown {
            # A real window never reaches zero.
            if {[lindex $windows $beaten_] <= 4} { set beaten_ $largest }
            return $beaten_
        }
    }
    error "no policy $policy_"
}

ThresholdDropper instproc in-proportion {shares} {
    set left [[$self set rng_] uniform 0 [tcl::mathop::+ {*}$shares]]
    set flow 0
    foreach share [lrange $shares 0 end-1] {
        if {[set left [expr {$left - $share}]] < 0} { break }
        incr flow
    }
    return $flow
}

# Drops the next packet of one flow each time that it is armed.
Class OneLoss -superclass ErrorModel/Trace

OneLoss instproc attach-flow {agent} {
    $self target [$agent target]
    $agent target $self
    $self drop-target [[Simulator instance] set nullAgent_]
    $self read
    return $self
}

OneLoss instproc arm {} {
    $self set good_ 0
    $self set loss_ 1
}

# Called by ns-2 when the last plan has run out.
OneLoss instproc read {} {
    $self set good_ 1e15
    $self set loss_ 0
}
