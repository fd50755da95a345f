"""One shop's orders, as different systems export them."""

import io

import pandas as pd
import pytest

from lib import consumers
from lib.consumers import baskets
from lib.errors import InputError

# Ann buys two teas at 5 and a mug at 12 on 1 March, and Bob a mug on the 13th. All else is void.
EXPORTS = {
    "Shopify": """\
Name,Email,Financial Status,Paid at,Subtotal,Total,Created at,Lineitem quantity,Lineitem name,Lineitem price,Lineitem sku,Cancelled at
#1,Ann@x.com,paid,2024-03-01 10:00:00 -0500,22,22,2024-03-01 10:00:00 -0500,2,Tea,5,T,
#1,ann@x.com,,,,,2024-03-01 10:00:00 -0500,1,Mug,12,,
#2,bob@x.com,refunded,,17,17,2024-03-02 10:00:00 -0500,1,Tea,5,T,
#2,bob@x.com,,,,,2024-03-02 10:00:00 -0500,1,Mug,12,,
#3,bob@x.com,paid,,17,17,2024-03-03 10:00:00 -0500,1,Tea,5,T,2024-03-04 09:00:00 -0500
#3,bob@x.com,,,,,2024-03-03 10:00:00 -0500,1,Mug,12,,
#4,bob@x.com,paid,,12,12,2024-03-13 10:00:00 -0500,1,Mug,12,,
""",  # noqa: E501
    "WooCommerce": """\
Order Number,Order Status,Order Date,Email (Billing),Order Total Amount,SKU,Quantity,Item Cost
1,wc-completed,2024-03-01 10:00,ann@x.com,22,T,2,5
1,wc-completed,2024-03-01 10:00,ann@x.com,22,M,1,12
2,wc-failed,2024-03-02 10:00,bob@x.com,5,T,1,5
3,wc-processing,2024-03-13 10:00,bob@x.com,12,M,1,12
""",
    "later lines without a customer": """\
Order ID,Email,Financial Status,Total,Created at,Lineitem quantity,Lineitem name
1,ann@x.com,PAID,22,2024-03-01 10:00,2,Tea
1,,,,,1,Mug
2,bob@x.com,VOIDED,17,2024-03-02 10:00,1,Tea
2,,,,,1,Mug
3,bob@x.com,PAID,12,2024-03-13 10:00,1,Mug
""",
    "Amazon": """\
amazon-order-id\tpurchase-date\tbuyer-email\tsku\titem-status\tquantity\titem-price
1\t2024-03-01T10:00:00+00:00\tann@x.com\tT\tShipped\t2\t10.00
1\t2024-03-01T10:00:00+00:00\tann@x.com\tM\tShipped\t1\t12.00
1\t2024-03-01T10:00:00+00:00\tann@x.com\tX\tCancelled\t1\t99.00
2\t2024-03-13T10:00:00+00:00\tbob@x.com\tM\tShipped\t1\t12.00
""",
    "Online Retail": """\
Invoice,StockCode,Description,Quantity,InvoiceDate,Price,Customer ID,Country
1,T,Tea,2,3/1/2024 10:00,5,17850,UK
1,M,Mug,1,3/1/2024 10:00,12,17850,UK
2,M,Mug,1,3/2/2024 10:00,12,NA,UK
3,M,Mug,1,3/13/2024 10:00,12,18001,UK
""",
    "a German till": """\
Kundennummer;Datum;Uhrzeit;Artikelnummer;Menge;Einzelpreis;Zustand
1;01.03.2024;10:00;T;2;5,00 €;completed
1;01.03.2024;10:00;M;1;12,00 €;completed
2;02.03.2024;10:00;T;1;5,00 €;storniert
2;13.03.2024;10:00;M;1;12,00 €;completed
Summe;;;;5;;
""",
    "a clickstream": """\
event_time,event_type,product_id,price,user_id
2024-03-01 09:00:00 UTC,view,T,5,1
2024-03-01 10:00:00 UTC,purchase,T,10,1
2024-03-01 10:00:00 UTC,purchase,M,12,1
2024-03-13 10:00:00 UTC,purchase,M,12,2
""",
}


@pytest.mark.parametrize("system", EXPORTS)
def test_every_reader_finds_the_same_purchases_without_parameters(tmp_path, system):
    path = tmp_path / "orders.csv"
    path.write_text(EXPORTS[system], encoding="utf-8")
    orders = consumers.read_orders(path)
    assert orders.groupby("user")["amount"].sum().tolist() == [22, 12]
    assert orders["time"].dt.strftime("%m-%d").tolist() == ["03-01", "03-01", "03-13"]
    log = consumers.load_log(path)
    assert (log.is_one_of(log.order).sum(), len(log.users)) == (3, 2)
    history = baskets.load_purchases(path)
    assert (history.n_pairs, len(history.names["item"])) == (3, 2)


def ledger(text, **options):
    frame = pd.read_csv(io.StringIO(text), dtype=str)
    orders = consumers.read_orders(frame, **options)
    return list(zip(orders["time"].dt.day, orders["is_order"], orders["amount"], strict=True))


@pytest.mark.parametrize(
    "text",
    [
        "user,date,qty,price\na,2024-03-01,4,5\na,2024-03-05,-1,5\na,2024-03-09,1,7",
        "user,date,qty,price\na,2024-03-01,4,5\na,2024-03-05,-1,-5\na,2024-03-09,1,7",
        "user,date,total\na,2024-03-01,$20\na,2024-03-05,($5.00)\na,2024-03-09,$7",
        "user,date,type,amount\na,2024-03-01,x,20\na,2024-03-05,Credit note,5\na,2024-03-09,x,7",
        "user,date,event,revenue\na,2024-03-01,buy,20\na,2024-03-05,refund,5\na,2024-03-09,buy,7",
        "Customer ID,Created date (UTC),Amount,Amount Refunded,Refunded date (UTC),Status\n"
        "a,2024-03-01,20,5,2024-03-05,Paid\na,2024-03-02,9,0,,Failed\na,2024-03-09,7,0,,Paid",
    ],
)
def test_a_refund_is_negative_at_its_own_date(text):
    assert ledger(text) == [(1, True, 20), (5, False, -5), (9, True, 7)]
    assert ledger(text, last_day="2024-03-04") == [(1, True, 20)]


def test_a_refunded_order_and_its_refund_go_together():
    text = "user,date,order_id,status,total\na,2024-03-01,1,refunded,9\na,2024-03-02,1,refunded,-9"
    assert ledger(text + "\na,2024-03-03,2,partially_refunded,7") == [(3, True, 7)]


def test_equal_lines_are_not_mistaken_for_a_repeated_total():
    text = "user,date,order_id,amount\n" + "a,2024-03-01,1,5\n" * 2 + "a,2024-03-02,2,5\n" * 2
    assert sum(amount for *_, amount in ledger(text)) == 20


def test_a_named_price_is_still_per_unit():
    text = "user,date,qty,Price,total\na,2024-03-01,4,5,99"
    assert ledger(text, amount_column="price") == [(1, True, 20)]


def test_several_currencies_are_refused():
    with pytest.raises(InputError, match="several currencies: JPY, USD"):
        ledger("user,date,total,currency\na,2024-03-01,9,USD\nb,2024-03-01,900,JPY")
    with pytest.raises(InputError, match="several currencies: €, £"):
        ledger("user,date,total\na,2024-03-01,€9\nb,2024-03-01,£9")


def test_only_whole_cancellations_void_an_order():
    statuses = ["Buyer cancelled", "PAYMENT_FAILED", "not cancelled", "Partially refunded", "avoid"]
    rows = [f"a,2024-03-0{day},{status},1" for day, status in enumerate(statuses, 1)]
    assert [day for day, *_ in ledger("\n".join(["user,date,status,total", *rows]))] == [3, 4, 5]


def test_a_column_that_only_sounds_like_actions_can_be_left_out():
    text = "user,date,event,amount,price\na,2024-03-01,Jazz night,2,30"
    with pytest.raises(InputError, match="action_column to False"):
        ledger(text)
    assert ledger(text, action_column=False) == [(1, True, 60)]


def test_a_later_export_updates_an_orders_status(tmp_path):
    head = "user,date,order_id,total,status\na,2024-03-01,1,5,paid\n"
    (tmp_path / "1.csv").write_text(head + "a,2024-03-02,2,6,paid\n")
    (tmp_path / "2.csv").write_text(head + "a,2024-03-02,2,6,cancelled\na,2024-03-02,3,6,paid\n")
    assert consumers.read_orders(tmp_path / "*.csv")["amount"].tolist() == [5, 6]


def test_a_log_may_go_on_over_a_workbooks_sheets(tmp_path):
    orders = pd.DataFrame({"customer": "a", "date": pd.date_range("2024-03-01", periods=6)})
    with pd.ExcelWriter(tmp_path / "orders.xlsx") as book:
        orders[:4].to_excel(book, sheet_name="early", index=False)
        pd.DataFrame({"customer": range(99)}).to_excel(book, sheet_name="people", index=False)
        orders[3:].to_excel(book, sheet_name="late", index=False)
    found = consumers.read_orders(tmp_path / "orders.xlsx")
    assert list(found) == ["user", "time", "is_order"]
    assert found["time"].dt.day.tolist() == [1, 2, 3, 4, 5, 6]


def buyers(text):
    table = pd.read_csv(io.StringIO(text), dtype=str)
    found = list(consumers.read_events(table)["user"])
    assert list(consumers.read_orders(table)["user"]) == found
    return found


@pytest.mark.parametrize(
    ("column", "kept", "void"),
    [
        ("status", "Refund denied", "abandoned"),
        ("Estado", "Completado", "Cancelado"),
        ("post_status", "wc-completed", "wc-cancelled"),
        ("status", "Cancellation requested", "Cancelled"),
        ("is_refund", "0", "1"),
        ("refunded", "N", "Y"),
        ("refunded_at", "", "2024-03-02"),
        ("Fulfillment Status", "unfulfilled", "cancelled"),
    ],
)
def test_other_ways_to_mark_a_void_order(column, kept, void):
    assert buyers(f"user,date,{column}\na,2024-03-01,{kept}\nb,2024-03-01,{void}\n") == ["a"]


@pytest.mark.parametrize("guest", ["", "0", "Guest"])
def test_guests_are_known_by_their_email(guest):
    rows = [f"{guest},Ann@x.com", f"{guest},ann@x.com", f"{guest},bob@x.com", "7,cy@x.com"]
    text = "customer_id,email,date\n" + "".join(f"{row},2024-03-01\n" for row in rows)
    assert buyers(text) == ["7", "ann@x.com", "ann@x.com", "bob@x.com"]


@pytest.mark.parametrize(("n_orders", "stays"), [(3, True), (300, False)])
def test_a_wholesaler_has_many_lines_and_a_shared_id_many_orders(n_orders, stays):
    rows = [f"c{i},{i}" for i in range(100)] + [f"c999,{1000 + i % n_orders}" for i in range(300)]
    text = "user,order_id,date\n" + "".join(f"{row},2024-03-01\n" for row in rows)
    assert ("c999" in buyers(text)) == stays


def read_files(folder, **texts):
    for name, text in texts.items():
        (folder / f"{name}.csv").write_text(text)
    return list(consumers.read_orders(folder / "*.csv")["user"])


def test_the_newest_export_decides_whatever_its_name(tmp_path):
    header = "order_id,user,date,status\n"
    april = header + "1,a,2024-03-30,cancelled\n2,b,2024-04-02,paid\n"
    assert read_files(tmp_path, april=april, march=header + "1,a,2024-03-30,pending\n") == ["b"]


def test_orders_in_two_stores_are_no_copies(tmp_path):
    texts = {store: f"user,date,store\na,2024-03-01,{store}\n" for store in ("east", "west")}
    assert read_files(tmp_path, **texts) == ["a", "a"]


def test_ids_match_across_files_when_one_has_them_as_floats(tmp_path):
    floats = "user,date\n7.0,2024-03-02\n,2024-03-02\n"
    assert read_files(tmp_path, a="user,date\n7,2024-03-01\n", b=floats) == ["7", "7"]


def test_refunds_after_the_last_order_are_mentioned():
    text = "user,date,amount,refunded_amount,refund_date\na,2024-03-01,9,4,2024-03-05\n"
    orders = consumers.read_orders(pd.read_csv(io.StringIO(text)))
    assert list(orders["amount"]) == [9]
    assert "Refunds after the last order (1 of them) are not counted." in orders.attrs["notes"]


def test_an_overlapping_export_that_lost_its_seconds_counts_once(tmp_path):
    (tmp_path / "a.csv").write_text(
        "email,date,total\na@x.org,2024-03-13 09:00:17,5\nb@x.org,2024-03-14 16:30:41,7\n"
    )
    (tmp_path / "b.csv").write_text(
        "email,date,total\nb@x.org,3/14/2024 16:30,7\nb@x.org,3/15/2024 8:00,9\n"
    )
    assert consumers.read_orders(tmp_path / "*.csv")["amount"].tolist() == [5, 7, 9]
