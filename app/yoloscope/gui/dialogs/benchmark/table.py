"""A benchmark's rows, each with a button that puts it to use."""

from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QAbstractItemView, QPushButton, QTableWidget, QTableWidgetItem

from yoloscope.gui.dialogs.benchmark.text import plain_tip
from yoloscope.tools.bench.cells import Report
from yoloscope.tools.bench.charts import WRONG_COLOR
from yoloscope.tools.bench.columns import COSTS, SPEED, STAGE_TIMES, remarks, row_titles

_FIRST = ("FPS", "p50 ms", "Streams", "Agreement")
_COLUMNS = sorted((*SPEED, *COSTS, *STAGE_TIMES), key=lambda column: column.heading not in _FIRST)
_WIDEST_TITLE = 260
USE_COLUMN = 0


class ResultTable(QTableWidget):
    use = Signal(int)

    def __init__(self) -> None:
        super().__init__(0, 3 + len(_COLUMNS))
        self.setAccessibleName("Results")
        self.setEditTriggers(QAbstractItemView.EditTrigger.NoEditTriggers)
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.setHorizontalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
        self.setTextElideMode(Qt.TextElideMode.ElideLeft)
        self.setTabKeyNavigation(False)
        self.setWordWrap(False)
        self.setShowGrid(False)
        self.verticalHeader().hide()
        self.horizontalHeader().setHighlightSections(False)
        headings = [("", ""), ("Row", ""), ("Status", ""), *((c.heading, c.meaning) for c in _COLUMNS)]
        for column, (heading, meaning) in enumerate(headings):
            item = QTableWidgetItem(heading)
            item.setToolTip(meaning)
            self.setHorizontalHeaderItem(column, item)
        self.resizeColumnsToContents()

    def show_report(self, report: Report) -> None:
        best = report.recommendation.cell if report.recommendation else None
        self.setRowCount(len(report.cells))
        for row, (title, cell) in enumerate(zip(row_titles(report.cells), report.cells, strict=True)):
            status = "best" if row == best else cell.status
            for column, text in enumerate((title, status, *(shown.text(cell) for shown in _COLUMNS)), 1):
                item = QTableWidgetItem(text)
                item.setToolTip(plain_tip(" ".join([cell.model, *remarks(cell)])))
                if column > 2:
                    item.setTextAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
                if column == 2 and cell.status != "ok":
                    item.setForeground(QColor(WRONG_COLOR))
                font = self.font()
                font.setBold(row == best)
                item.setFont(font)
                self.setItem(row, column, item)
            if not self.cellWidget(row, USE_COLUMN):
                button = QPushButton("Use this", autoDefault=False)
                button.setEnabled(cell.status == "ok")
                button.clicked.connect(partial(self._choose, row))
                self.setCellWidget(row, USE_COLUMN, button)
            self.cellWidget(row, USE_COLUMN).setAccessibleName(f"Use {title}")
        self.resizeColumnsToContents()
        self.resizeRowsToContents()
        self.setColumnWidth(1, min(self.columnWidth(1), _WIDEST_TITLE))

    def _choose(self, row: int, *_: object) -> None:
        self.use.emit(row)
