"""Notes and prompts in languages other than English."""

import subprocess
import sys

import pytest

from sidecar.index.languages import ENGLISH
from sidecar.index.terms import terms
from sidecar.index.vocabulary import Weights
from tests.home import refs

# A short note on deploys, a question that it answers, and a prompt that shares only everyday words with it.
CASES = {
    "es": (
        "Antes de desplegar hay que ejecutar las migraciones de la base de datos, porque si no los servicios no se"
        " pueden iniciar.",
        "¿hay que ejecutar las migraciones antes de desplegar?",
        "cambia el color de las tarjetas porque no se pueden leer",
    ),
    "pt": (
        "Antes de implantar é preciso executar as migrações do banco de dados, porque senão os serviços não podem"
        " iniciar.",
        "preciso executar as migrações antes de implantar?",
        "antes de tudo muda a cor dos cartões porque eles não podem ser lidos",
    ),
    "fr": (
        "Avant de déployer, il faut toujours lancer les migrations de la base, sinon les services ne peuvent pas"
        " démarrer.",
        "faut-il lancer les migrations avant de déployer ?",
        "il faut changer la couleur des cartes, sinon les gens ne peuvent pas les lire",
    ),
    "de": (
        "Vor dem Deployment müssen immer zuerst die Migrationen der Datenbank laufen, weil die Dienste sonst nicht"
        " starten können.",
        "müssen die Migrationen der Datenbank vor dem Deployment laufen?",
        "Ändere zuerst die Farbe der Karten, weil wir sie sonst nicht lesen können",
    ),
    "it": (
        "Prima di distribuire bisogna sempre eseguire le migrazioni del database, perché altrimenti i servizi non"
        " possono partire.",
        "bisogna eseguire le migrazioni prima di distribuire?",
        "prima cambia il colore delle schede perché altrimenti non si possono leggere",
    ),
    "nl": (
        "Voor het uitrollen moeten altijd eerst de migraties van de database draaien, omdat de diensten anders niet"
        " kunnen starten.",
        "moeten de migraties draaien voor het uitrollen?",
        "verander eerst de kleur van de kaarten omdat we ze anders niet kunnen lezen",
    ),
    "pl": (
        "Przed wdrożeniem trzeba zawsze najpierw uruchomić migracje bazy danych, ponieważ inaczej nie można włączyć"
        " usług.",
        "czy przed wdrożeniem trzeba uruchomić migracje?",
        "trzeba zmienić kolor kart, ponieważ nie można ich przeczytać",
    ),
    "tr": (
        "Dağıtımdan önce her zaman veritabanı geçişlerini çalıştırmak gerekiyor, çünkü aksi halde servisler başlamaz.",
        "dağıtımdan önce veritabanı geçişlerini çalıştırmak gerekiyor mu?",
        "önce kartların rengini değiştirmek gerekiyor çünkü okunmuyor",
    ),
    "ru": (
        "Перед развёртыванием всегда нужно сначала выполнить миграции базы данных, потому что иначе сервисы не"
        " запустятся.",
        "нужно ли выполнять миграцию базы перед развёртыванием?",
        "нужно сначала поменять цвет карточек, потому что их не видно",
    ),
    "uk": (
        "Перед розгортанням завжди потрібно спочатку виконати міграції бази даних, тому що інакше сервіси не"
        " запустяться.",
        "чи потрібно виконати міграції перед розгортанням?",
        "потрібно спочатку змінити колір карток, тому що їх не видно",
    ),
    "zh": (
        "我们在部署之前需要先运行数据库迁移，不然服务会一直无法启动。",
        "部署之前要先运行数据库迁移吗",
        "我们需要先把按钮改成蓝色，不然会一直看不清",
    ),
    "zh-traditional": (
        "我們在部署之前應該先執行資料庫遷移，因為這樣服務才會啟動。",
        "部署之前要先執行資料庫遷移嗎",
        "我們應該先把按鈕改成藍色，因為這樣才會好看",
    ),
    "ja": (
        "デプロイするときは、先にデータベースのマイグレーションを実行してください。",
        "デプロイの前にマイグレーションは必要ですか",
        "ボタンの色を変更するときは、先に教えてください",
    ),
    "ko": (
        "배포하기 전에 먼저 데이터베이스 마이그레이션을 실행해야 합니다. 그렇지 않으면 서비스가 시작되지 않습니다.",
        "배포 전에 마이그레이션을 실행해야 하나요?",
        "시작하기 전에 먼저 버튼 색을 바꿔야 합니다",
    ),
    "ar": (
        "قبل النشر يجب دائما تشغيل ترحيل قاعدة البيانات، لأنه لا يمكن أن تبدأ الخدمات من دون ذلك.",
        "هل يجب تشغيل ترحيل قاعدة البيانات قبل النشر؟",
        "يجب تغيير لون البطاقات لأنه لا يمكن أن نقرأ ذلك",
    ),
    "hi": (
        "डिप्लॉय करने से पहले हमेशा डेटाबेस माइग्रेशन चलाना चाहिए, क्योंकि नहीं तो सेवाएँ शुरू नहीं हो सकती हैं।",
        "क्या डिप्लॉय करने से पहले माइग्रेशन चलाना चाहिए?",
        "कुछ करने से पहले कार्ड का रंग बदलना चाहिए क्योंकि वे पढ़े नहीं जा सकते हैं",
    ),
    "vi": (
        "Trước khi triển khai, chúng ta cần phải chạy di trú cơ sở dữ liệu, nếu không thì dịch vụ không thể khởi động.",
        "có cần chạy di trú cơ sở dữ liệu trước khi triển khai không?",
        "chúng ta cần phải đổi màu của thẻ vì không thể đọc được",
    ),
    "id": (
        "Sebelum penyebaran, kita harus selalu menjalankan migrasi basis data, karena kalau tidak layanan tidak bisa"
        " dimulai.",
        "apakah harus menjalankan migrasi basis data sebelum penyebaran?",
        "kita harus mengubah warna kartu karena tidak bisa dibaca",
    ),
}


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    """Shared, so that each language's table is built once."""
    return tmp_path_factory.mktemp("languages")


@pytest.fixture(scope="module")
def weights(cache):
    return Weights.load(cache)


@pytest.fixture
def home(home, cache):
    home.env["XDG_CACHE_HOME"] = str(cache)
    return home


def delivered(server, prompt):
    return refs(server.call("context/inject", prompt=prompt)["delivered"])


@pytest.mark.parametrize("language", CASES)
def test_a_note_is_delivered_for_its_subject_and_not_for_its_language(home, either_mode, language):
    note, question, unrelated = CASES[language]
    home.write("deploys.md", note)
    server = home.serve()
    assert delivered(server, question) == ["main//deploys"]
    assert delivered(server, unrelated) == []


@pytest.mark.parametrize(
    ("word", "foreign"),
    [
        ("die", "die Farbe der Karten ist nicht gut"),
        ("pod", "nie ma tego pod stołem"),
        ("todo", "todo está en el mismo lugar"),
        ("com", "não fale com ele agora"),
        ("tag", "das war ein guter Tag für uns"),
    ],
)
def test_a_word_that_is_everyday_elsewhere_keeps_its_weight_in_english(weights, word, foreign):
    english = weights.of(terms(f"why does the {word} step of helm, bun and sed fail with cors"))
    assert english[word] == weights[word] > weights.of(terms(foreign))[word] + 0.5


def test_a_question_keeps_its_language_beside_pasted_english(weights):
    pasted = "The build could not find any of the files that it was told about, so we have stopped here. " * 3
    assert weights.of(terms(f"{pasted} cambia el color de las tarjetas porque no se pueden leer"))["porqu"] < 1
    assert weights.of(terms(pasted)).is_english


def test_a_pair_that_straddles_two_words_weighs_less_than_a_word(weights):
    assert weights["钮改"] < 0.5 < weights["需要"] < weights["部署"] < weights["死锁"]


def test_a_language_is_built_only_when_it_is_met_and_then_read_from_the_cache(tmp_path):
    weights = Weights.load(tmp_path)
    assert weights.of(terms("restart the pod with helm"))["pod"] > 2
    assert len(list(tmp_path.glob("*.msgpack"))) == 1
    assert weights[terms("και")[0]] < 1
    assert len(list(tmp_path.glob("*.msgpack"))) == 2
    built = {path: path.stat().st_mtime_ns for path in tmp_path.glob("*.msgpack")}
    assert Weights.load(tmp_path)[terms("και")[0]] < 1
    assert {path: path.stat().st_mtime_ns for path in tmp_path.glob("*.msgpack")} == built


@pytest.mark.parametrize(
    ("written", "sought"),
    [
        ("резервную копию", "резервная копия"),
        ("αντίγραφα ασφαλείας", "αντίγραφο ασφάλεια"),
        ("النسخة الاحتياطية", "نسخة احتياطية"),
        ("फ़ाइलों", "फ़ाइल"),
        ("கோப்புகள்", "கோப்பு"),
        ("պատճեններ", "պատճեն"),
        ("טעקעס", "טעקע"),
    ],
    ids=["russian", "greek", "arabic", "hindi", "tamil", "armenian", "yiddish"],
)
def test_a_word_is_found_by_another_of_its_forms(home, written, sought):
    home.write("backups.md", written)
    home.write("other.md", "Nothing of the kind.")
    assert refs(home.serve().call("knowledge/search", query=sought)["hits"]) == ["main//backups"]


@pytest.mark.parametrize(
    ("header", "fires", "silent"),
    [
        ("keywords: [kubeconfig]", "このkubeconfigを直して", "このkubeconfigsを直して"),
        ("keywords: [kubeconfig]", "kubeconfig를 고쳐 줘", "mykubeconfig를 고쳐 줘"),
        ("keywords: [kubeconfig]", "ช่วยแก้kubeconfigหน่อย", "ช่วยแก้kubeหน่อย"),
        ("keywords: [kubeconfig]", "修改（ｋｕｂｅｃｏｎｆｉｇ）。", "修改（ｋｕｂｅ）。"),
        ("keywords: [kubeconfig]", "תקן את הkubeconfig", "kubeconfigé"),
        ("keywords: [死锁]", "这里好像有死锁了", "这里锁死了"),
        ("keywords: [幂等]", "这个接口是幂等的吗", "这个接口是相等的吗"),
        ("keywords: [데드락]", "데드락이 생겼어요", "락이 생겼어요"),
        ("keywords: [デプロイ]", "今デプロイして", "今プロに聞いて"),
        ("keywords: [ฐานข้อมูล]", "ย้ายฐานข้อมูลใหม่", "ย้ายข้อมูลใหม่"),
        ("keywords: [redis集群]", "重启 Redis 集群吧", "重启redis吧"),
        ("keywords: [死锁, 我们, 问题]", "我们有死锁问题", "我们有问题"),
        ('paths: ["src/api/**"]', "帮我改一下src/api/user.ts文件", "帮我改一下src/web/user.ts文件"),
        ('paths: ["src/api/*.ts"]', "把a/b.py和src/api/user.ts都改了", "把a/b.ts和src/api/user.py都改了"),
        ('paths: ["src/api/*.ts"]', "src/api/user.ts를 고쳐 줘", "src/api/user.tsx를 고쳐 줘"),
        ('paths: ["src/api/*.ts"]', "ช่วยแก้ไขsrc/api/user.tsหน่อย", "ช่วยแก้ไขsrc/user.tsหน่อย"),
        ('paths: ["src/api/*.ts"]', "修改：ｓｒｃ／ａｐｉ／user.ts。", "修改：ｓｒｃ／user.ts。"),
        ('paths: ["src/api/*.ts"]', "看看./src/api/user列表.ts文件", "看看./lib/src/api/user列表.ts文件"),
        ('paths: ["文档/**"]', "请看文档/设计.md吧", "请看文档吧"),
        ('paths: ["Dockerfile"]', "このDockerfileを直して", "このMakefileを直して"),
        ('paths: ["src/**", "!*.test.ts"]', "src/user.tsを直して", "src/user.test.tsを直して"),
    ],
)
def test_triggers_work_in_text_without_spaces(home, header, fires, silent):
    home.write("a.md", f"---\n{header}\n---\nAsk the duty officer before touching anything shared.")
    server = home.serve()
    assert delivered(server, fires) == ["main//a"]
    assert delivered(server, silent) == []


@pytest.mark.parametrize("prompt", ["请先看staging-vpn吧", "staging-vpn.mdを読んで"])
def test_a_note_is_found_by_its_name_in_text_without_spaces(home, prompt):
    home.write("staging-vpn.md", "Ask the duty officer before touching anything shared.")
    home.write("release-train.md", "Freeze the branch on Thursdays and tell the testers.")
    assert delivered(home.serve(), prompt) == ["main//staging-vpn"]


def test_indexing_builds_the_weights_of_the_notes_language(home, tmp_path):
    home.env["XDG_CACHE_HOME"] = str(tmp_path / "cache")
    home.write("queues.md", "The pelican gateway keeps up as long as λ, the rate of arrival, stays low.")
    home.write("deploys.md", CASES["ko"][0])
    home.run("index")
    assert {path.suffixes[0] for path in (tmp_path / "cache/sidecar").glob("*.msgpack")} == {".en", ".ko"}


def test_the_model_does_not_judge_a_prompt_that_only_its_accents_give_away(home, model):
    note, question, _ = CASES["tr"]
    home.write("deploys.md", note)
    server = home.serve()
    assert delivered(server, "kartların rengini değiştir çünkü okunmuyor") == []
    assert delivered(server, question) == ["main//deploys"]


@pytest.mark.skipif(sys.platform == "win32", reason="a closed pipe gives another error there")
def test_a_table_is_saved_in_silence_after_the_hook_that_asked_for_it_has_gone(tmp_path):
    command = [sys.executable, "-m", "sidecar.index.frequencies", ENGLISH, tmp_path / "table"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as builder:
        builder.stdout.close()
        assert builder.stderr.read() == b""
    assert (tmp_path / "table").exists()
