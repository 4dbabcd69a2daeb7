"""The words that people and programs put in headers and cells. The patterns are for RE2, and match a whole cell."""


def _by_word(lists: dict[str, str]) -> dict[str, str]:
    return {word: meaning for meaning, words in lists.items() for word in words.split()}


UNITS_S = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9, "min": 60.0, "h": 3600.0, "d": 86400.0}
UNIT_OF_WORD = _by_word(
    {
        "s": "s sec secs second seconds",
        "ms": "ms msec millis millisecond milliseconds",
        "us": "us µs μs usec micros microsecond microseconds",
        "ns": "ns nsec nanos nanosecond nanoseconds",
        "min": "min minute minutes",
        "h": "h hour hours",
        "d": "days",
    }
)

# Whole names, run together in lower case. Within a role the most telling comes first.
ROLE_OF_NAME = _by_word(
    {
        "run": "run runid trial experiment",
        "flow": "flow flowid stream streamid connection ssrc",
        "src_port": "srcport sport sourceport tcpsrcport",
        "dst_port": "dstport dport destinationport tcpdstport",
        "source": "src source srcip sourceip sender",
        "target": "hop dst destination dest target targethost dstip destinationip targetip host hostname instance "
        "server peer url endpoint site ziel itemid computername address addr ip ipaddress",
        "segment_index": "segmentindex",
        "path_segment_index": "pathsegmentindex",
        "date": "date datum fecha",
        "seq": "packet pkt packetnumber packetno packetnum packetid pktid sn fcnt counter pktno pktnum "
        "msgid messageid packetcounter framecounter pingcounter",
        "index": "index id no nr n row unnamed0",
        "rtt": "responsetime roundtriptime timetotal icmppingsec",
        "lost": "islost isloss",
        "loss": "packetloss pl",
        "failed": "timeout timedout",
        "percent": "icmppingloss plr",
        "arrived": "icmpping linkup pktsin packetsin",
        "sent": "total count samples packets pkts probes pings totalpackets packetstotal packetcount "
        "pktsout packetsout",
        "status": "event code rc httpcode responsecode errorcode exitcode returncode",
        "metric": "metric name item key field",
        "value": "value",
    }
)

# Single words of a name.
SENSE_OF_WORD = _by_word(
    {
        "time": "time times timestamp timestamps datetime date epoch ts t when at clock utc "
        "hhmmss hhmmssfff hhmm zeit uhrzeit "
        "zeitstempel zeitpunkt heure horodatage hora tiempo",
        "rtt": "rtt roundtrip trip latency delay lag owd duration latenz antwortzeit laufzeit latence latencia",
        "summary": "avg average mean median max best worst wrst stdev stddev mdev p50 p90 p95 p99",
        "seq": "seq sequence seqno seqnum seqnr icmpseq",
        "lost": "lost losses dropped drop drops isdropped packetlost missed missing verloren perdu perdus perdidos",
        "loss": "loss packetloss pl verlust paketverlust perte pertes",
        "failed": "timeout timeouts timedout failed fail fails failure failures error errors err down offline "
        "unreachable unanswered outage fehler",
        "arrived": "received receive recv rcv rcvd rx delivered delivery arrived arrival success successes successful "
        "succeeded replied reply replies response responses responded answered ok up ack acked acks acknowledged "
        "reachable reachability alive online connected available availability empfangen erreichbar reçus recibidos "
        "pong pongs passed",
        "sent": "sent send snt tx xmt transmitted expected attempts requests gesendet envoyés enviados",
        "share": "percent percentage pct perc rate ratio fraction prozent",
        "not": "no not",
        "status": "status state result outcome ergebnis zustand statut état résultat estado resultado",
        "cause": "cause reason evidence",
        "detail": "type kind note notes comment comments label protocol link interface queue direction port",
        "other": "bytes octets bits bps kbps mbps jitter ttl live zone gap delta between inter interval uptime route "
        "length len size record resolution inconsistency",
        "filler": "packet packets pkt pkts probe probes ping pings icmp is was num number of count total flag round",
    }
)

ADDRESS = r"\d{1,3}(?:\.\d{1,3}){3}|(?:[a-zA-Z][\w-]*\.)+(?:com|net|org|io|lan|local|[a-z]{2})|[\da-f:]*::[\da-f:]+"
MISSING = r"(?i:|-+|–|—|\?|u|na|n/a|<na>|[-+]?nan|nat|null|nil|none|undefined|\\n)"
SPREADSHEET_ERROR = (
    r"#(?:N/[ADB]|N\.A\.|NV|NB|I/T|SAKNAS|PUUTTUU|YOK|HIÁNYZIK|NENÍ_K_DISPOZICI|Н/Д|[^\sa-z,;|#]{2,16}[!?])|Err:\d{3}"
)
YES = r"(?i:true|yes|y|t|x|on|wahr|ja|vrai|oui|verdadero|s[ií]|vero|waar)"
NO = r"(?i:false|no|n|f|off|falsch|nein|faux|non|falso|onwaar)"
ARRIVED = (
    r"(?i:ok|okay|up|alive|online|reachable|connected|available|good|pass(?:ed)?|(?:ip_)?success(?:ful)?|succeeded"
    r"|received|recv|delivered|arrived|answered|ack(?:ed)?|pong|(?:echo.?)?reply(?: from [^ ]+(?: bytes.*)?)?|replied"
    r"|no.?error|200 ok|erfolg(?:reich)?|erreichbar|✓|✔|✅|succès|réussi|éxito|correcto|sucesso|успешно|成功)"
)
LOST = (
    r"(?i:\*[ *]*|[-+]?inf(?:inity)?|∞|> ?\d.*|down|dead|offline|loss|drop(?:ped)?|miss(?:ed|ing)?|nok|ko|nack|err|rto"
    r"|✗|✘|❌|critical|disconnected|unavailable|no.?(?:reply|response|answer|route.*)|not.?(?:ok|received|reachable|connected)"
    r"|.*(?:timed?.?out|unreachable|fail|expired|\blost\b|zeitüberschreitung|nicht erreichbar|fehlgeschlagen"
    r"|verloren|délai|échec|perdu|agotado|esgotado|превышен|超时).*|error\b.*|fehler)"
)
