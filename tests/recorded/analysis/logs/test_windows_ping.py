import pytest

from lossprint.base.errors import LossprintError
from tests.support.files.logs import fates, read_log

# The code page, then the header, a reply, a timeout, a router's error and the statistics. <> is left out over IPv6.
LANGUAGES = {
    "English": (
        "cp437",
        "Pinging h [{0}] with 32 bytes of data:",
        "Reply from {0}: <bytes=32 >time=20ms< TTL=60>",
        "Request timed out.",
        "Reply from 192.0.2.9: TTL expired in transit.",
        "Ping statistics for {0}:\n    Packets: Sent = {1}, Received = {2}, Lost = {3} (9% loss),\n"
        "Approximate round trip times in milli-seconds:\n    Minimum = 20ms, Maximum = 20ms, Average = 20ms",
    ),
    "German": (
        "cp850",
        "Ping wird ausgeführt für {0} mit 32 Bytes Daten:",
        "Antwort von {0}: <Bytes=32 >Zeit=20ms< TTL=60>",
        "Zeitüberschreitung der Anforderung.",
        "Antwort von 192.0.2.9: Zielhost nicht erreichbar.",
        "Ping-Statistik für {0}:\n    Pakete: Gesendet = {1}, Empfangen = {2}, Verloren = {3}\n    (9% Verlust),\n"
        "Ca. Zeitangaben in Millisek.:\n    Minimum = 20ms, Maximum = 20ms, Mittelwert = 20ms",
    ),
    "French": (
        "cp850",
        "Envoi d'une requête 'Ping'  {0} avec 32 octets de données\xa0:",
        "Réponse de {0}\xa0: <octets=32 >temps=20 ms< TTL=60>",
        "Délai d'attente de la demande dépassé.",
        "Réponse de 192.0.2.9\xa0: Impossible de joindre l'hôte de destination.",
        "Statistiques Ping pour {0}:\n    Paquets\xa0: envoyés = {1}, reçus = {2}, perdus = {3} (perte 9%),",
    ),
    "Spanish": (
        "cp850",
        "Haciendo ping a {0} con 32 bytes de datos:",
        "Respuesta desde {0}: <bytes=32 >tiempo=20ms< TTL=60>",
        "Tiempo de espera agotado para esta solicitud.",
        "Respuesta desde 192.0.2.9: Host de destino inaccesible.",
        "Estadísticas de ping para {0}:\n    Paquetes: enviados = {1}, recibidos = {2}, perdidos = {3}\n"
        "    (9% perdidos),",
    ),
    "Polish": (
        "cp852",
        "Badanie {0} z 32 bajtami danych:",
        "Odpowiedź z {0}: <bajtów=32 >czas=20ms< TTL=60>",
        "Upłynął limit czasu żądania.",
        "Odpowiedź z 192.0.2.9: Host docelowy jest nieosiągalny.",
        "Statystyka badania ping dla {0}:\n    Pakiety: Wysłane = {1}, Odebrane = {2}, Utracone = {3}\n"
        "    (9% straty),",
    ),
    "Turkish": (
        "cp857",
        "32 bayt veri ile {0} 'ping' ediliyor:",
        "{0} cevabı: <bayt=32 >süre=20ms< TTL=60>",
        "İstek zaman aşımına uğradı.",
        "192.0.2.9 cevabı: Hedef ana bilgisayara ulaşılamıyor.",
        "{0} için Ping istatistiği:\n    Paket: Giden = {1}, Gelen = {2}, Kaybolan = {3} (%9 kayıp),",
    ),
    "Russian": (
        "cp866",
        "Обмен пакетами с {0} по с 32 байтами данных:",
        "Ответ от {0}: <число байт=32 >время=20мс< TTL=60>",
        "Превышен интервал ожидания для запроса.",
        "Ответ от 192.0.2.9: Заданный узел недоступен.",
        "Статистика Ping для {0}:\n    Пакетов: отправлено = {1}, получено = {2}, потеряно = {3}\n    (9% потерь)",
    ),
    "Japanese": (
        "cp932",
        "{0} に ping を送信しています 32 バイトのデータ:",
        "{0} からの応答: <バイト数 =32 >時間 =20ms< TTL=60>",
        "要求がタイムアウトしました。",
        "192.0.2.9 からの応答: 宛先ホストに到達できません。",
        "{0} の ping 統計:\n    パケット数: 送信 = {1}、受信 = {2}、損失 = {3} (9% の損失)、\n"
        "ラウンド トリップの概算時間 (ミリ秒):\n    最小 = 20ms、最大 = 20ms、平均 = 20ms",
    ),
    "Chinese": (
        "gbk",
        "正在 Ping {0} 具有 32 字节的数据:",
        "来自 {0} 的回复: <字节=32 >时间=20ms< TTL=60>",
        "请求超时。",
        "来自 192.0.2.9 的回复: 无法访问目标主机。",
        "{0} 的 Ping 统计信息:\n    数据包: 已发送 = {1}，已接收 = {2}，丢失 = {3} (9% 丢失)，",
    ),
    "traditional Chinese": (
        "cp950",
        "Ping {0} (使用 32 位元組的資料):",
        "回覆自 {0}: <位元組=32 >時間=20ms< TTL=60>",
        "要求等候逾時。",
        "回覆自 192.0.2.9: 目的地主機無法連線。",
        "{0} 的 Ping 統計資料:\n    封包: 已傳送 = {1}，已收到 = {2}, 已遺失 = {3} (9% 遺失)，",
    ),
    "Korean": (
        "cp949",
        "Ping {0} 32바이트 데이터 사용:",
        "{0}의 응답: <바이트=32 >시간=20ms< TTL=60>",
        "요청 시간이 만료되었습니다.",
        "192.0.2.9의 응답: 대상 호스트에 연결할 수 없습니다.",
        "{0}에 대한 Ping 통계:\n    패킷: 보냄 = {1}, 받음 = {2}, 손실 = {3} (9% 손실),",
    ),
}
A, B = "192.0.2.1", "192.0.2.2"


def ping(marks, target=A, language="English"):
    """`U` is a router's error."""
    _, header, reply, timeout, error, totals = LANGUAGES[language]
    reply = "".join(reply.replace(">", "<").split("<")[:: 2 if ":" in target else 1])
    lines = [header, *({"!": reply, ".": timeout, "U": error}[mark] for mark in marks), "\n" + totals]
    return [line.format(target, len(marks), len(marks) - marks.count("."), marks.count(".")) for line in lines]


@pytest.mark.parametrize("language", LANGUAGES)
@pytest.mark.parametrize("target", [A, "2001:db8::1"])
@pytest.mark.parametrize("utf16", [False, True])
def test_any_language_and_code_page(language, target, utf16):
    def saved(lines):
        return "\r\n".join(lines).encode("utf-16" if utf16 else LANGUAGES[language][0])

    whole, dead = ping(".!!U!.", target, language), ping("..", target, language)
    assert fates(saved(whole + dead + whole)) == [(target, ".!!.!."), (target, ".."), (target, ".!!.!.")]
    assert read_log(saved(whole))[0].run.rtt_s == 0.02
    warning = None if language == "English" else "no total confirms"
    assert fates(saved(whole[:-1]), warning) == [(target, ".!!.!.")]


@pytest.mark.parametrize(("language", "key"), [("English", "Control-"), ("German", "STRG-")])
def test_ctrl_break_prints_totals_and_goes_on(language, key):
    start, whole = ping("!.!", A, language), ping("!.!!..!", A, language)
    assert fates("\n".join([*start, key + "Break", *whole[4:], key + "C", "^C", "C:\\>"])) == [(A, "!.!!..!")]
    assert fates("\n".join([*start, key + "Break", *whole[4:-2]])) == [(A, "!.!!..")]


def test_a_request_that_ctrl_c_cut_short_is_no_loss():
    log = "\n".join(ping("!.!")[:-1] + ping("!.!.")[-1:])
    assert fates(log + "\nControl-C") == fates(log, "Ctrl-C") == [(A, "!.!")]


@pytest.mark.parametrize(
    "stamp", ["3/13/2026 1:00:{:02} PM - ", "Fri 03/13/2026  9:00:{:02}.25 ", "13.03.2026 13:00:{:02} "]
)
def test_stamps(stamp):
    lines = "\n".join(ping("!!.!!")).split("\n")
    ((trace, _, _, _),) = read_log("\n".join(stamp.format(n) + line for n, line in enumerate(lines)))
    assert (trace.packets.at.tolist(), trace.time.exposure) == ([2], pytest.approx(5, abs=0.1))


def test_loops():
    log = "\n".join(line for mark in "!.U!" for target in (A, B) for line in ping(mark, target))
    assert fates(log) == [(A, "!..!"), (B, "!..!")]
    totals = "\n".join(ping(marks)[-1].split("\n")[2] for marks in ["!!.!", "!!!!", "!..!"])
    assert fates(totals, "unreachable") == [(None, [(1, 4), (0, 4), (2, 4)])]


def test_filtered_logs():
    lines = ping("!!..!")
    assert fates("\n".join(lines[1:-1])) == [(A, "!!..!")]
    assert fates("\n".join(lines[:3] + lines[5:]), "only the totals") == [(A, [(2, 5)])]
    assert fates("\n".join(lines[1:3]), "only replies") == [(A, "!!")]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["Reply from ::1: time<1ms", "Fehler 1231", "Reply from ::1: time<1ms"], "line 2: 'Fehler 1231'"),
        ([*ping("!.")[1:-1], *ping("!", B)[1:-1]], "a file of its own"),
        ([f"09:00:{second:02} {ping('!')[1]}" for second in (1, 2, 3, 9, 10)], "line 4: the stamps jump"),
    ],
)
def test_what_cannot_be_told_is_refused(lines, message):
    with pytest.raises(LossprintError, match=message):
        read_log("\n".join(lines))
