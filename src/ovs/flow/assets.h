/* The files in view/assets/, which the build turns into strings. */
#pragma once

extern const char dps_asset_filter_txt[], dps_asset_trace_css[], dps_asset_styles_conf[];
extern const char dps_asset_page_css[], dps_asset_page_js[], dps_asset_toolbar_html[];
