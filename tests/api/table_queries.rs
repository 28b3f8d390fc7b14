//! Tests of `query_tables`. Each expected total was computed by hand.

use crate::{
    documents::{load_document, upload_file},
    support::*,
};

/// As Excel saves it in Germany, once it is encoded as Windows-1252.
const BANK_CSV: &str = "Kontoauszug Januar;;;\r\n;;;\r\nRechnung;Name;Datum;Betrag\r\n\
    00417;Renée Müller;05.01.2027;1.250,50\r\n;;;\r\n00418;Jürgen Weiß;14.01.2027;80,00\r\n";

async fn query(run: &Run, tables: Value, sql: &str) -> TestResponse {
    run.call_tool("query_tables", json!({ "tables": tables, "sql": sql })).await
}

/// Runs `sql` over `csv` as the table `t`.
async fn query_csv(run: &Run, csv: &str, sql: &str) -> TestResponse {
    upload_file(run, "t.csv", csv).await;
    query(run, json!({ "t": "t.csv" }), sql).await
}

#[tokio::test]
async fn a_workbook_is_reconciled_with_a_german_csv() {
    let project = Project::start().await;
    let (_, run) = project.start_task().await;
    upload_file(&run, "bank.csv", encoding_rs::WINDOWS_1252.encode(BANK_CSV).0).await;
    let sql = "SELECT Invoice, Name, Due = Datum AS is_punctual, ROUND(Amount - COALESCE(Betrag, 0), 2) AS open
        FROM ledger LEFT JOIN bank ON Rechnung = Invoice ORDER BY Due";
    for name in ["ledger.xlsx", "ledger.xls", "ledger.ods"] {
        upload_file(&run, name, load_document(name)).await;
        let result = query(&run, json!({ "ledger": name, "bank": "bank.csv" }), sql).await.expect_json();
        assert_eq!(result["columns"], json!(["Invoice", "Name", "is_punctual", "open"]));
        let expected = json!([
            ["00417", "Renée Müller", 1, 0],
            ["00418", "Jürgen Weiß", 1, 0.1],
            ["00419", null, null, 19.99],
            ["00420", null, null, 2300.2],
        ]);
        assert_eq!((&result["rows"], &result["row_count"]), (&expected, &json!(4)), "{name}");
        assert!(result["notes"].to_string().contains("skipped 1 rows of totals"), "{result}");
    }
}

#[tokio::test]
async fn a_sheet_is_chosen_by_name() {
    let project = Project::start().await;
    let (_, run) = project.start_task().await;
    upload_file(&run, "no%231.xlsx", load_document("ledger.xlsx")).await;
    let result = query(&run, json!({ "t": "no#1.xlsx#rates" }), "SELECT SUM(Rate) FROM t").await.expect_json();
    assert_eq!(result["rows"], json!([[2.09]]));
    query(&run, json!({ "t": "no#1.xlsx#Costs" }), "SELECT 1").await.assert_invalid(r#"["Invoices", "Rates"]"#);
}

#[tokio::test]
async fn a_doubtful_column_stays_text_with_a_note() {
    let project = Project::start().await;
    let (_, run) = project.start_task().await;
    for (cells, expected_note) in [
        (["1.234", "2.500", "7"], "thousands or decimals"),
        (["01/02/2027", "03/04/2027", "05/06/2027"], "the day or the month first"),
        (["12", "see note", "14"], "see note"),
        (["$5", "6 €", "7"], "mixes the units"),
    ] {
        let csv = cells.iter().fold("id;value\n".to_string(), |csv, cell| format!("{csv}a;{cell}\n"));
        let result = query_csv(&run, &csv, "SELECT value FROM t").await.expect_json();
        assert_eq!(result["rows"], json!(cells.map(|cell| [cell])));
        let note = as_str(&result["notes"][0]);
        assert!(note.contains("\"value\" stays text") && note.contains(expected_note), "{note}");
    }
}

#[tokio::test]
async fn another_column_settles_an_ambiguous_one() {
    let project = Project::start().await;
    let (_, run) = project.start_task().await;
    let csv = "count;price;due;paid\n1.234;0,5;01/02/2027;31/01/2027\n2.500;1,25;03/04/2027;-\n";
    let result = query_csv(&run, csv, "SELECT SUM(count), MIN(due), COUNT(paid) FROM t").await.expect_json();
    assert_eq!(result["rows"], json!([[3734, "2027-02-01", 1]]));
}

#[tokio::test]
async fn only_one_select_is_allowed() {
    let project = Project::start().await;
    let (_, run) = project.start_task().await;
    let database = project.app.directory.path().join("other.db");
    for sql in [
        format!("ATTACH '{}' AS other", database.display()),
        format!("VACUUM INTO '{}'", database.display()),
        "DELETE FROM t".into(),
        "PRAGMA database_list".into(),
        "SELECT load_extension('other')".into(),
        "SELECT 1; SELECT 2".into(),
    ] {
        query_csv(&run, "a\n1\n", &sql).await.assert_invalid("must be one SQLite SELECT");
    }
    assert!(!database.exists());
}

#[tokio::test]
async fn a_misspelled_column_is_an_error_that_lists_the_columns() {
    let project = Project::start().await;
    let (_, run) = project.start_task().await;
    query_csv(&run, "amount\n1.5\n", r#"SELECT SUM("amont") FROM t"#).await.assert_invalid(r#""t"("amount" REAL)"#);
}

#[tokio::test]
async fn a_query_past_the_memory_limit_fails_alone() {
    let project = Project::start().await;
    let (_, run) = project.start_task().await;
    let sql = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 40)
        SELECT zeroblob(100000000) || i FROM n ORDER BY 1 DESC";
    let response = query(&run, json!({}), sql).await;
    assert!(matches!(response.status, 400 | 413) && response.text().contains("memory"), "{}", response.text());
    assert_eq!(query(&run, json!({}), "SELECT 1").await.expect_json()["rows"], json!([[1]]));
}

#[tokio::test]
async fn the_output_file_has_every_row_of_a_truncated_result() {
    let project = Project::start().await;
    let (task, run) = project.start_task().await;
    let sql = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1000) SELECT i FROM n";
    let arguments = json!({ "tables": {}, "sql": sql, "output_path": "all.csv" });
    let result = run.call_tool("query_tables", arguments).await.expect_json();
    assert_eq!(
        (as_array(&result["rows"]).len(), &result["row_count"], &result["truncated"]),
        (200, &json!(1000), &json!(true))
    );
    assert_eq!(task.download("all.csv").await.text().lines().count(), 1001);
}

#[tokio::test]
async fn exported_text_never_becomes_a_formula() {
    let project = Project::start().await;
    let (task, run) = project.start_task().await;
    for output_path in ["out.csv", "out.xlsx"] {
        let sql = "SELECT '=1+1' AS \"@a\", -5 AS b, '007' AS c, '2027-01-31' AS d";
        run.call_tool("query_tables", json!({ "tables": {}, "sql": sql, "output_path": output_path }))
            .await
            .expect_json();
    }
    assert_eq!(task.download("out.csv").await.text(), "\u{feff}'@a,b,c,d\n'=1+1,-5,007,2027-01-31\n");
    let result = query(&run, json!({ "t": "out.xlsx" }), "SELECT * FROM t").await.expect_json();
    assert_eq!(result["rows"], json!([["=1+1", -5, "007", "2027-01-31"]]));
}

#[tokio::test]
async fn it_does_not_bypass_the_rules_for_reading_or_writing_files() {
    let project = Project::start().await;
    let (_, run) = project.start_task().await;
    run.write_file("t.csv", "n\n1\n").await.expect_json();
    for (tool, action) in [("read_file", "deny"), ("write_file", "deny"), ("write_file", "review")] {
        project.set_approval_rules(&[(tool, action)]).await;
        let arguments = json!({ "tables": { "t": "t.csv" }, "sql": "SELECT 1", "output_path": "a.csv" });
        run.call_tool("query_tables", arguments).await.assert_error(403, "tool_denied", tool);
    }
}

#[tokio::test]
async fn a_reviewed_query_runs_when_it_is_approved() {
    let project = Project::start().await;
    let (task, run) = project.start_task().await;
    project.set_approval_rules(&[("query_tables", "review")]).await;
    assert_eq!(query_csv(&run, "a\n1\n2\n", "SELECT SUM(a) FROM t").await.expect_json()["run"], "suspended");
    task.decide_approval(json!([{ "tool_name": "query_tables", "mode": "allow_once" }])).await.expect_json();
    assert_eq!(task.claim().await.claim["resume"]["approvals"][0]["result"]["rows"], json!([[3]]));
}

#[tokio::test]
async fn tables_as_people_make_them_have_the_right_sum() {
    let project = Project::start().await;
    let (_, run) = project.start_task().await;
    for (csv, expected) in [
        (
            "Kunde;Betrag\nA;100,00\nA;200,00\nA Ergebnis;300,00\nB;50,00\nB Ergebnis;50,00\nGesamtergebnis;350,00",
            350.0,
        ),
        ("Kunde;Betrag\nA;100,00\nB;200,00\nC;50,00\n;350,00", 350.0),
        ("Betrag;Nr;Kunde\n1;7;A\n2;8;B\n3;;Total:", 3.0),
        ("Kunde;Betrag\nA;100,00\nB;200,00\nNetto;300,00\nMwSt 19%;57,00\nGesamtbetrag;357,00", 357.0),
        ("Kunde;Betrag\nShell;100,00\nAral;200,00\nTotal;75,00", 375.0),
        ("Kunde;Betrag\nA; 1.100,50 € \nB; -   € \nC;-          200,00 € ", 900.5),
        ("Betrag\n100,50\n200,25", 300.75),
        (
            "Konto;DE02\nZeitraum;Januar\nKontostand;5.000,00\n\nDatum;Kunde;Betrag\n04.01.27;A;100,00\n15.01.27;B;200,00",
            300.0,
        ),
        ("Kunde;Betrag\nA;1\nB;2;check this\nC;3", 6.0),
    ] {
        let result = query_csv(&run, csv, "SELECT SUM(Betrag) FROM t").await.expect_json();
        assert_eq!(result["rows"][0][0].as_f64(), Some(expected), "{csv}\n{result}");
    }
}

#[tokio::test]
async fn a_file_without_a_header_keeps_its_first_row() {
    let project = Project::start().await;
    let (_, run) = project.start_task().await;
    let result = query_csv(&run, "04.01.2027;A;100,50\n05.01.2027;B;200,25\n", "SELECT SUM(column_3) FROM t").await;
    assert_eq!(result.expect_json()["rows"], json!([[300.75]]));
}

#[tokio::test]
async fn years_can_be_column_names() {
    let project = Project::start().await;
    let (_, run) = project.start_task().await;
    let result =
        query_csv(&run, "Sales,in EUR\nName,2025,2026\nA,100,200\nB,50,60\n", r#"SELECT SUM("2025") FROM t"#).await;
    assert_eq!(result.expect_json()["rows"], json!([[150]]));
}

#[tokio::test]
async fn dividing_whole_amounts_does_not_truncate() {
    let project = Project::start().await;
    let (_, run) = project.start_task().await;
    let result = query_csv(&run, "order_id,amount\n7,50\n", "SELECT order_id || '', amount * 19 / 100 FROM t").await;
    assert_eq!(result.expect_json()["rows"], json!([["7", 9.5]]));
}

#[tokio::test]
async fn a_merged_label_applies_to_each_of_its_rows() {
    let project = Project::start().await;
    let (_, run) = project.start_task().await;
    let mut workbook = rust_xlsxwriter::Workbook::new();
    let sheet = workbook.add_worksheet();
    sheet.write_row(0, 0, ["name", "amount"]).unwrap().write_column(1, 1, [100, 200]).unwrap();
    sheet.merge_range(1, 0, 2, 0, "A", &Default::default()).unwrap();
    upload_file(&run, "t.xlsx", workbook.save_to_buffer().unwrap()).await;
    let result = query(&run, json!({ "t": "t.xlsx" }), "SELECT name, SUM(amount) FROM t GROUP BY name").await;
    assert_eq!(result.expect_json()["rows"], json!([["A", 300]]));
}

#[tokio::test]
async fn a_damaged_table_is_listed_beside_the_result() {
    let project = Project::start().await;
    let (task, run) = project.start_task().await;
    upload_file(&run, "t.xlsx", &load_document("ledger.xlsx")[..500]).await;
    query(&run, json!({ "t": "t.xlsx" }), "SELECT 1").await.assert_invalid("damaged");
    run.complete_task().await;
    assert!(as_str(&task.get().await["deliverables"][0]["unread_files"][0]).starts_with("/task/t.xlsx: It is damaged"));
}

#[tokio::test]
async fn serial_dates_are_named_with_their_conversion() {
    let project = Project::start().await;
    let (_, run) = project.start_task().await;
    let result = query_csv(&run, "id,due\na,46392\n", "SELECT date(due + 2415018.5) FROM t").await.expect_json();
    assert_eq!(result["rows"], json!([["2027-01-05"]]));
    assert!(as_str(&result["notes"][0]).contains("date(value + 2415018.5)"), "{result}");
}
